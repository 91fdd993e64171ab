description: A ZCU102 whose programmable logic has a sample ready every 250 us
extends: zynqmp
cores: 1
stubs:
  sampler: {base: 0xa0000000, size: 4KiB, values: {0x0: 3}}
periodic_interrupts:
  sampler: {interrupt: 121, period: 250us, acknowledge: 0xa0000004}
