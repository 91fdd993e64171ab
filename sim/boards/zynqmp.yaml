description: Zynq UltraScale+ MPSoC (ZCU102), as its first-stage loader leaves it
calibration: estimate
cores: 4
clock: 1.2GHz
crypto: true
transparent_huge_pages: madvise # as in Xilinx's kernel
entry: {el: 3, highest_el: 3, address: 0x80000}
psci: smc
memory:
  ram: {base: 0, size: 2GiB}
  ocm: {base: 0xfffc0000, size: 256KiB, read_latency: 80ns, write_latency: 60ns} # a guess
timers: {frequency: 100MHz}
pmu: {interrupt: 175}
devices:
  gic: {type: zynqmp-gic, base: 0xf9010000, cpu_base: 0xf9020000}
  core_reset: {type: zynqmp-core-reset, base: 0xfd1a0104, cpu_base: 0xfd5c0040}
  uart0: {type: cadence-uart, base: 0xff000000, interrupt: 53, clock: 100MHz, paced: true}
  uart1: {type: cadence-uart, base: 0xff010000, interrupt: 54, clock: 100MHz, paced: true}
  ttc0: {type: cadence-ttc, base: 0xff110000, interrupt: 68, clock: 100MHz}
  ttc1: {type: cadence-ttc, base: 0xff120000, interrupt: 71, clock: 100MHz}
  ttc2: {type: cadence-ttc, base: 0xff130000, interrupt: 74, clock: 100MHz}
  ttc3: {type: cadence-ttc, base: 0xff140000, interrupt: 77, clock: 100MHz}
  system_counter: {type: zynqmp-system-counter, base: 0xff260000}
  sd0: {type: zynqmp-sd, base: 0xff160000, interrupt: 80, gives_way: true}
  sd1: {type: zynqmp-sd, base: 0xff170000, interrupt: 81, gives_way: true}
# The clock, reset and configuration blocks that start-up code touches. Their PLLs read as locked.
stubs:
  crf_apb: {base: 0xfd1a0000, size: 4KiB, writable: true, values: {0x44: 0x3f}}
  apu: {base: 0xfd5c0000, size: 4KiB, writable: true}
  iou_slcr: {base: 0xff180000, size: 4KiB, writable: true}
  crl_apb: {base: 0xff5e0000, size: 4KiB, writable: true, values: {0x40: 0x1b}}
  csu: {base: 0xffca0000, size: 4KiB, values: {0x40: 0x24738093, 0x44: 3}}
  pmu_global: {base: 0xffd80000, size: 4KiB, writable: true, values: {0x110: 0}}
  fpd_swdt: {base: 0xfd4d0000, size: 4KiB, writable: true, gives_way: true}
  fpd_slcr: {base: 0xfd610000, size: 20KiB, writable: true, gives_way: true}
  fpd_slcr_secure: {base: 0xfd690000, size: 4KiB, writable: true, gives_way: true}
  cci_400: {base: 0xfd6e0000, size: 64KiB, writable: true, gives_way: true}
  ps_gpio: {base: 0xff0a0000, size: 4KiB, writable: true, gives_way: true}
  lpd_swdt: {base: 0xff150000, size: 4KiB, writable: true, gives_way: true}
  iou_secure_slcr: {base: 0xff240000, size: 4KiB, writable: true, gives_way: true}
  apu_ipi: {base: 0xff300000, size: 4KiB, gives_way: true}
  lpd_slcr: {base: 0xff410000, size: 64KiB, writable: true, gives_way: true}
  lpd_slcr_secure: {base: 0xff4b0000, size: 4KiB, writable: true, gives_way: true}
  ocm_control: {base: 0xff960000, size: 4KiB, writable: true, gives_way: true}
  rpu_control: {base: 0xff9a0000, size: 4KiB, writable: true, gives_way: true}
  efuse: {base: 0xffcc0000, size: 8KiB, gives_way: true}
# Devices that only hold their registers.
  fpd_gdma: {base: 0xfd500000, size: 512KiB, writable: true, gives_way: true}
  ps_usb0: {base: 0xfe200000, size: 1MiB, writable: true, gives_way: true}
  ps_usb1: {base: 0xfe300000, size: 1MiB, writable: true, gives_way: true}
  ps_i2c0: {base: 0xff020000, size: 4KiB, writable: true, gives_way: true}
  ps_i2c1: {base: 0xff030000, size: 4KiB, writable: true, gives_way: true}
  ps_spi0: {base: 0xff040000, size: 4KiB, writable: true, gives_way: true}
  ps_spi1: {base: 0xff050000, size: 4KiB, writable: true, gives_way: true}
  ps_can0: {base: 0xff060000, size: 4KiB, writable: true, gives_way: true}
  ps_can1: {base: 0xff070000, size: 4KiB, writable: true, gives_way: true}
  ps_gem0: {base: 0xff0b0000, size: 4KiB, writable: true, gives_way: true}
  ps_gem1: {base: 0xff0c0000, size: 4KiB, writable: true, gives_way: true}
  ps_gem2: {base: 0xff0d0000, size: 4KiB, writable: true, gives_way: true}
  ps_gem3: {base: 0xff0e0000, size: 4KiB, writable: true, gives_way: true}
  ps_qspi: {base: 0xff0f0000, size: 4KiB, writable: true, gives_way: true}
  ps_usb0_control: {base: 0xff9d0000, size: 4KiB, writable: true, gives_way: true}
  ps_usb1_control: {base: 0xff9e0000, size: 4KiB, writable: true, gives_way: true}
  ps_rtc: {base: 0xffa60000, size: 4KiB, writable: true, gives_way: true}
  lpd_adma: {base: 0xffa80000, size: 512KiB, writable: true, gives_way: true}

l2: {size: 1MiB, latency: 15}
dram: {latency: 125ns, read_bandwidth: 10GB/s, write_bandwidth: 8GB/s}
