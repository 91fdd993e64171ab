description: Raspberry Pi 3 Model B+ (BCM2837B0), as its firmware leaves it
extends: rpi3
calibration: fitted
clock: 1.4GHz
devices.mailbox.revision: 0xa020d3

dram: {latency: 132ns, read_bandwidth: 4GB/s, write_bandwidth: 1602MB/s}
