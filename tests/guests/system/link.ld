/* Everything, translation tables included, fits the one 2 MiB block that each case maps flat. */
ENTRY(_start)
SECTIONS {
    . = 0x40200000;
    .text : { *(.text*) *(.rodata*) }
    .stub ALIGN(4096) : { *(.stub) }
    .data ALIGN(4096) : { *(.data*) }
    .bss : { *(.bss*) }
    . = ALIGN(16) + 0x4000;
    stack_top = .;
    ASSERT(. <= 0x40400000, "the image outgrew its block")
}
