description: Rockchip RK3399's little cluster; virt's memory map
extends: virt
calibration: fitted
cores: 4
clock: 1512MHz
crypto: true

l2: {size: 512KiB, latency: 15}
dram: {latency: 158ns}
