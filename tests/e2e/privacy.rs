//! What a shared database gives away, and whom the viewer and the gdb port serve.

use pmusim_tests::{Scratch, succeed, workload};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

const SECRET: &str = "swordfish";

#[test]
fn no_database_holds_the_value_of_a_variable() {
    let scratch = Scratch::default();
    std::fs::copy(workload("linux/tour.elf"), scratch.path("tour")).unwrap();
    let options = format!("--env A={SECRET} --env=B=x={SECRET} -- echo");
    assert_eq!(scratch.run("a.db", "tour", &options).stdout.matches(SECRET).count(), 2);
    scratch.write("s.yaml", format!("programs: [{{path: tour, env: {{A: {SECRET}}}}}]\nenv: [B={SECRET}]"));
    scratch.pmusim("sweep s.yaml").expect_status(0);
    scratch.pmusim("merge s.db -o merged.db").expect_status(0);
    for name in ["a.db", "s.db", "merged.db", "s.db.points/000001/run.db"] {
        assert!(!String::from_utf8_lossy(&std::fs::read(scratch.path(name)).unwrap()).contains(SECRET), "{name}");
    }
    let calls = scratch.pmusim("report a.db --calls").expect_status(0).stdout;
    assert!(calls.contains("--env A --env=B") && calls.contains("its value again"), "{calls}");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The port in the first line that a server prints.
fn port(output: &mut impl Read) -> u16 {
    let line = BufReader::new(output).lines().next().unwrap().unwrap();
    line.split("127.0.0.1:").nth(1).unwrap().trim_end_matches(['/', '\'']).parse().unwrap()
}

/// The first line of the answer that the user `nobody` gets.
fn ask_as_nobody(port: u16, request: &str) -> String {
    let script = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; printf %s "$1" >&3; read -r -t 30 -n 12 line <&3; echo "$line""#;
    let is_root = std::fs::metadata("/proc/self").unwrap().uid() == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args("setpriv --reuid=65534 --regid=65534 --clear-groups bash -c".split(' '));
    succeed(command.args([script, &port.to_string(), request]))
}

fn ask(host: &str, port: u16, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect((host, port)).unwrap(), [0; 12]);
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_exact(&mut answer).unwrap();
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
#[ignore = "needs root or sudo, to be another user"]
fn the_viewer_and_the_gdb_port_refuse_another_user() {
    let scratch = Scratch::default();
    scratch.record("a.db", workload("system/stretches.elf"), "");

    let mut viewer = Server(scratch.command("view a.db").stdout(Stdio::piped()).spawn().unwrap());
    let viewer_port = port(viewer.0.stdout.as_mut().unwrap());
    let request = "GET /api/contents HTTP/1.1\r\nHost: localhost\r\n\r\n";
    assert_eq!(ask_as_nobody(viewer_port, request), "HTTP/1.1 403\n");
    assert_eq!(ask("127.0.0.1", viewer_port, request), "HTTP/1.1 200");

    let mut command = scratch.command("run --gdb 0");
    let mut run = Server(command.arg(workload("system/stretches.elf")).stderr(Stdio::piped()).spawn().unwrap());
    let gdb_port = port(run.0.stderr.as_mut().unwrap());
    assert_eq!(ask_as_nobody(gdb_port, "$g#67"), "\n");
    assert!(ask("127.0.0.1", gdb_port, "$g#67").starts_with("+$"), "the port is still open");
}
