description: QEMU's virt machine, with the caches and memory of a typical board
calibration: estimate
cores: 1
clock: 1.2GHz
crypto: true
transparent_huge_pages: always # as in Debian's kernel
entry: {el: 1, highest_el: 1, address: 0x40080000}
psci: hvc
memory:
  ram: {base: 0x40000000, size: 1GiB}
flash:
  bank0: {base: 0, size: 64MiB}
  bank1: {base: 0x04000000, size: 64MiB}
timers: {frequency: 62.5MHz}
devices:
  gic: {type: gicv2, base: 0x08000000, cpu_base: 0x08010000}
  uart: {type: pl011, base: 0x09000000, interrupt: 33, clock: 24MHz}
  rtc: {type: pl031, base: 0x09010000, interrupt: 34, gives_way: true}
  fw_cfg: {type: fw-cfg, base: 0x09020000, gives_way: true}
  pl061: {type: pl061, base: 0x09030000, interrupt: 39, gives_way: true}
  virtio: {type: virtio-slots, base: 0x0a000000, interrupt: 48, gives_way: true}
  pcie: {type: pcie-host, base: 0x4010000000, interrupt: 35, gives_way: true}

l2: {size: 512KiB, latency: 15}
dram: {latency: 140ns}
