# Would larger caches help the naive matrix multiply, or faster memory?
programs:
  - {path: ../../workloads/bare_metal.elf, name: matmul_naive, fast: true, function: matmul_naive}
board: virt
vary:
  l1d.size: [16KiB, 32KiB]
  l2.size: [128KiB, 1MiB]
  dram.latency: [100ns, 200ns]
