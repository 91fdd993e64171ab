//! The UARTs, which took no time to send and so had no use for their clocks, and the Pi's mailbox.

use super::selection::{Selection, record, take};
use ciborium::Value;
use serde_json::json;

pub fn migrate(models: &mut Selection) {
    let transmitter = json!({ "is_paced": false, "departures": [], "busy_until": null, "unbroken_bytes": 0 });
    models.at("*.serial").add(json!({ "transmitter": transmitter }));
    models.at("Pl011").add(json!({ "clock_hz": 0 }));
    let loopback = json!({ "travelling": [], "received": [], "timeout": null });
    models.at("CadenceUart").add(json!({ "clock_hz": 0, "loopback": loopback }));

    models.at("Mailbox").each(|mailbox| _ = gather_firmware(mailbox));
    let frame_buffer = json!({ "settings": [640, 480, 640, 480, 16, 1, 2, 0, 0, 0, 0, 0, 0] });
    models.at("Mailbox.firmware").add(json!({ "revision": 0xa0_2082, "frame_buffer": frame_buffer }));
}

fn gather_firmware(mailbox: &mut Value) -> Option<()> {
    let [arm_hz, uart_hz, arm_memory] = ["arm_hz", "uart_hz", "arm_memory"].map(|name| take(mailbox, name));
    let firmware = record([("arm_hz", arm_hz?), ("uart_hz", uart_hz?), ("arm_memory", arm_memory?)]);
    Selection::of(mailbox).add_record(record([("firmware", firmware)]));
    Some(())
}
