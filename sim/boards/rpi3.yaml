description: Raspberry Pi 3 Model B (BCM2837), as its firmware leaves it
calibration: fitted
cores: 4
clock: 1.2GHz
crypto: false
global_monitor: false
transparent_huge_pages: never # as in Raspberry Pi OS's kernel
entry: {el: 2, highest_el: 3, address: 0x80000, spin_table: 0xd8}
memory:
  ram: {base: 0, size: 1008MiB}
# Interrupts: 0 to 11 are a core's local sources, 32 + N is GPU interrupt N, 96 + N is basic interrupt N.
timers: {frequency: 19.2MHz, secure: 0, physical: 1, hypervisor: 2, virtual: 3}
pmu: {interrupt: 9}
devices:
  interrupts: {type: bcm2836-interrupts, base: 0x3f00b200, cpu_base: 0x40000000}
  system_timer: {type: bcm2835-system-timer, base: 0x3f003000, interrupt: 32, clock: 1MHz}
  mailbox: {type: bcm2835-mailbox, base: 0x3f00b880, interrupt: 97, revision: 0xa02082}
  watchdog: {type: bcm2835-watchdog, base: 0x3f100000}
  gpio: {type: bcm2835-gpio, base: 0x3f200000}
  uart: {type: pl011, base: 0x3f201000, interrupt: 89, clock: 48MHz, paced: true, read_latency: 57ns, write_latency: 38ns}
  mini_uart: {type: bcm2835-aux, base: 0x3f215000, interrupt: 61, paced: true}
  dma_channels: {type: bcm2835-dma, base: 0x3f007000, interrupt: 48, gives_way: true}
  arm_timer: {type: bcm2835-arm-timer, base: 0x3f00b400, interrupt: 96, gives_way: true}
  rng: {type: bcm2835-rng, base: 0x3f104000, gives_way: true}
  sdhost: {type: bcm2835-sdhost, base: 0x3f202000, interrupt: 88, gives_way: true}
  emmc: {type: bcm2835-emmc, base: 0x3f300000, interrupt: 94, gives_way: true}
  usb: {type: bcm2835-usb, base: 0x3f980000, interrupt: 41, gives_way: true}
# Blocks that start-up code sets up. An I2C transfer always reads as done and not acknowledged.
stubs:
  bcm_mphi: {base: 0x3f006000, size: 4KiB, writable: true, gives_way: true}
  bcm_clocks: {base: 0x3f101000, size: 8KiB, writable: true, gives_way: true}
  bcm_pwm: {base: 0x3f20c000, size: 256B, writable: true, values: {0x4: 0x2}, gives_way: true}
  bcm_i2c0: {base: 0x3f205000, size: 32B, writable: true, values: {0x4: 0x152}, gives_way: true}
  bcm_i2c1: {base: 0x3f804000, size: 32B, writable: true, values: {0x4: 0x152}, gives_way: true}
  bcm_i2s: {base: 0x3f203000, size: 256B, writable: true, gives_way: true}
  bcm_spi0: {base: 0x3f204000, size: 256B, writable: true, gives_way: true}
  bcm_otp: {base: 0x3f20f000, size: 256B, writable: true, gives_way: true}
  bcm_thermal: {base: 0x3f212000, size: 256B, writable: true, gives_way: true}
  bcm_spi_slave: {base: 0x3f214000, size: 256B, writable: true, gives_way: true}
  bcm_dma15: {base: 0x3fe05000, size: 256B, writable: true, gives_way: true}

l2: {size: 512KiB, latency: 14}
dram:
  latency: 148ns
  activation: 36ns
  read_bandwidth: 3.6GB/s
  write_bandwidth: 1720MB/s
  outstanding_reads: 4
  row_change: 40ns
