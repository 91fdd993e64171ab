//! Who is at the other end of a loopback connection. Every user of a machine can reach its loopback ports.

use anyhow::{Context, Result, ensure};
use std::net::{IpAddr, SocketAddr};

/// The table is not read in one step, so a row may be missed while other sockets come and go.
const ATTEMPTS: usize = 3;

/// Fails unless the socket at `remote`, which is connected to our `local`, belongs to the user who runs this process.
pub fn admit(local: SocketAddr, remote: SocketAddr) -> Result<()> {
    let look_up = |_| {
        let ipv4 = std::fs::read_to_string("/proc/net/tcp").map(|table| owner(&table, remote, local));
        // An IPv6 socket can connect to an IPv4 address too. A host without IPv6 has no such table.
        let ipv6 = || owner(&std::fs::read_to_string("/proc/net/tcp6").ok()?, remote, local);
        ipv4.map(|found| found.or_else(ipv6)).transpose()
    };
    let found = (0..ATTEMPTS).find_map(look_up).transpose();
    let found = found.context("cannot read /proc/net/tcp, which tells whose a connection is")?;
    let owner = found.context("the connection belongs to no process of this machine")?;
    ensure!(owner == rustix::process::geteuid().as_raw(), "the connection belongs to another user (uid {owner})");
    Ok(())
}

/// The uid of the open socket that is connected from `from` to `to`.
fn owner(table: &str, from: SocketAddr, to: SocketAddr) -> Option<u32> {
    table.lines().find_map(|row| {
        let columns: Vec<&str> = row.split_whitespace().collect();
        let [_, local, remote, _state, _queues, _timer, _retries, uid, _timeout, inode, ..] = columns[..] else {
            return None;
        };
        // A socket that has been closed has no inode, and shows as root's whoever had it.
        (address(local)? == from && address(remote)? == to && inode != "0").then(|| uid.parse().ok())?
    })
}

/// From hexadecimal: the address as 32-bit words in the host's byte order, a colon, and the port.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |start: usize| u32::from_str_radix(words.get(start..start + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    const TABLE: &str = "\
  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:1F75 0100007F:9C40 01 00000000:00000000 00:00000000 00000000  1000        0 71 1
   1: 0100007F:9C40 0100007F:1F75 01 00000000:00000000 00:00000000 00000000  1001        0 72 1
   2: 0100007F:9C41 0100007F:1F75 05 00000000:00000000 03:00001474 00000000     0        0 0 3
   3: 0000000000000000FFFF00000100007F:9C42 0000000000000000FFFF00000100007F:1F75 01 0:0 0:0 0  1002  0 73 1";

    #[test]
    fn the_owner_is_that_of_the_clients_open_socket() {
        let at = |port: u16| SocketAddr::from(([127, 0, 0, 1], port));
        let owners = [40_000, 40_001, 40_002, 40_003].map(|port| owner(TABLE, at(port), at(8053)));
        assert_eq!(owners, [Some(1001), None, Some(1002), None]);
    }
}
