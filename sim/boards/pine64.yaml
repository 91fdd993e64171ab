description: Pine64 (Allwinner A64); virt's memory map
extends: virt
calibration: fitted
cores: 4
clock: 1056MHz
crypto: true

l2: {size: 512KiB, latency: 15}
dram: {latency: 182ns}
