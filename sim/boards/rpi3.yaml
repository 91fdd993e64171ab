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
  mailbox: {type: bcm2835-mailbox, base: 0x3f00b880, interrupt: 97}
  watchdog: {type: bcm2835-watchdog, base: 0x3f100000}
  gpio: {type: bcm2835-gpio, base: 0x3f200000}
  uart: {type: pl011, base: 0x3f201000, interrupt: 89, clock: 48MHz, read_latency: 57ns, write_latency: 38ns}
  mini_uart: {type: bcm2835-aux, base: 0x3f215000, interrupt: 61}

l2: {size: 512KiB, latency: 14}
dram:
  latency: 148ns
  activation: 36ns
  read_bandwidth: 3.6GB/s
  write_bandwidth: 1720MB/s
  outstanding_reads: 4
  row_change: 40ns
