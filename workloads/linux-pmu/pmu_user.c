// SPDX-License-Identifier: MIT
/* Opens the PMU to user programs, with the cycle counter running and counter 0 counting instructions.
 *   insmod pmu_user.ko [core=N] [restore=1|2] */
#include <linux/cpu_pm.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/smp.h>

#define PMCR_E BIT(0)
#define PMCR_LC BIT(6)
#define PMUSERENR_EN BIT(0)
#define OUR_COUNTERS (BIT(31) | BIT(0))
#define INST_RETIRED 0x08

enum { RESTORE_NOTHING, RESTORE_ACCESS, RESTORE_COUNTERS };

static int core = -1;
module_param(core, int, 0444);
MODULE_PARM_DESC(core, "the one core to open (default: all)");

static int restore = RESTORE_NOTHING;
module_param(restore, int, 0444);
MODULE_PARM_DESC(restore, "after an idle power-down, restore 0: nothing, 1: user access, 2: the counters too");

struct counts {
    u64 cycles, instructions;
};
static DEFINE_PER_CPU(struct counts, saved);

static bool is_ours(void) {
    return core < 0 || core == smp_processor_id();
}

static void start_counters(void) {
    write_sysreg(0, pmccfiltr_el0);
    write_sysreg(INST_RETIRED, pmevtyper0_el0);
    write_sysreg(this_cpu_read(saved.cycles), pmccntr_el0);
    write_sysreg(this_cpu_read(saved.instructions), pmevcntr0_el0);
    write_sysreg(OUR_COUNTERS, pmcntenset_el0);
    write_sysreg(PMCR_E | PMCR_LC, pmcr_el0);
}

static void open_core(void *unused) {
    if (is_ours()) {
        start_counters();
        write_sysreg(PMUSERENR_EN, pmuserenr_el0);
    }
}

static void close_core(void *unused) {
    if (is_ours()) {
        write_sysreg(0, pmuserenr_el0);
        write_sysreg(OUR_COUNTERS, pmcntenclr_el0);
    }
}

static int on_power_change(struct notifier_block *block, unsigned long action, void *unused) {
    if (!is_ours() || restore == RESTORE_NOTHING) {
        return NOTIFY_DONE;
    }
    if (restore == RESTORE_COUNTERS && action == CPU_PM_ENTER) {
        this_cpu_write(saved.cycles, read_sysreg(pmccntr_el0));
        this_cpu_write(saved.instructions, read_sysreg(pmevcntr0_el0));
    } else if (action == CPU_PM_EXIT || action == CPU_PM_ENTER_FAILED) {
        if (restore == RESTORE_COUNTERS) {
            start_counters();
        }
        write_sysreg(PMUSERENR_EN, pmuserenr_el0);
    }
    return NOTIFY_OK;
}

/* Runs after the kernel's own driver, which resets the PMU on every wake-up. */
static struct notifier_block power_notifier = {.notifier_call = on_power_change, .priority = -1};

static int __init pmu_user_init(void) {
    on_each_cpu(open_core, NULL, 1);
    return cpu_pm_register_notifier(&power_notifier);
}

static void __exit pmu_user_exit(void) {
    cpu_pm_unregister_notifier(&power_notifier);
    on_each_cpu(close_core, NULL, 1);
}

module_init(pmu_user_init);
module_exit(pmu_user_exit);
MODULE_DESCRIPTION("User access to the Cortex-A53's performance counters");
MODULE_LICENSE("Dual MIT/GPL");
