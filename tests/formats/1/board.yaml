name: zynqmp
description: Zynq UltraScale+ MPSoC (ZCU102), as its first-stage loader leaves it
calibration: estimate
cores: 4
quantum: 100
clock: 1.2GHz
crypto: true
entry:
  el: 3
  secure: false
  highest_el: 3
  address: '0x80000'
  spin_table: null
psci: smc
memory:
  ram:
    base: '0x0'
    size: 2GiB
  ocm:
    base: '0xfffc0000'
    size: 256KiB
process_memory: 4GiB
timers:
  frequency: 100MHz
  secure: 29
  physical: 30
  virtual: 27
  hypervisor: 26
pmu:
  interrupt: 175
  device_tree: true
authentication:
  dbgen: false
  niden: false
  spiden: false
  spniden: false
devices:
  gic:
    type: zynqmp-gic
    base: '0xf9010000'
    cpu_base: '0xf9020000'
  core_reset:
    type: zynqmp-core-reset
    base: '0xfd1a0104'
    cpu_base: '0xfd5c0040'
  uart0:
    type: cadence-uart
    base: '0xff000000'
    interrupt: 53
    clock: 100MHz
  uart1:
    type: cadence-uart
    base: '0xff010000'
    interrupt: 54
    clock: 100MHz
  ttc0:
    type: cadence-ttc
    base: '0xff110000'
    interrupt: 68
    clock: 100MHz
  ttc1:
    type: cadence-ttc
    base: '0xff120000'
    interrupt: 71
    clock: 100MHz
  ttc2:
    type: cadence-ttc
    base: '0xff130000'
    interrupt: 74
    clock: 100MHz
  ttc3:
    type: cadence-ttc
    base: '0xff140000'
    interrupt: 77
    clock: 100MHz
  system_counter:
    type: zynqmp-system-counter
    base: '0xff260000'
stubs:
  crf_apb:
    base: '0xfd1a0000'
    size: 4KiB
    value: '0x0'
    values:
      '0x44': '0x3f'
    writable: true
  apu:
    base: '0xfd5c0000'
    size: 4KiB
    value: '0x0'
    values: {}
    writable: true
  iou_slcr:
    base: '0xff180000'
    size: 4KiB
    value: '0x0'
    values: {}
    writable: true
  crl_apb:
    base: '0xff5e0000'
    size: 4KiB
    value: '0x0'
    values:
      '0x40': '0x1b'
    writable: true
  csu:
    base: '0xffca0000'
    size: 4KiB
    value: '0x0'
    values:
      '0x40': '0x24738093'
      '0x44': '0x3'
    writable: false
  pmu_global:
    base: '0xffd80000'
    size: 4KiB
    value: '0x0'
    values:
      '0x110': '0x0'
    writable: true
periodic_interrupts: {}
idle_states: {}
ram_errors: []
seed: 0
cpuactlr: 151822336
l1i:
  size: 32KiB
l1d:
  size: 32KiB
l2:
  size: 1MiB
  latency: 15
bus:
  divider: 2
dram:
  latency: 125ns
  activation: 28ns
  read_bandwidth: 10GB/s
  write_bandwidth: 8GB/s
