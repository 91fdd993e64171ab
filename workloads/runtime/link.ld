/* For the virt board. Code and data get separate 2 MiB blocks, because they need different permissions. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = 0x40200000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) } :code
    .rodata : { *(.rodata .rodata.*) } :code

    . = 0x40400000;
    .data : { *(.data .data.*) } :data
    .bss : ALIGN(16) {
        bss_start = .;
        *(.bss .bss.*)
        . = ALIGN(16);
        bss_end = .;
    } :data
    .noinit (NOLOAD) : { *(.noinit .noinit.*) } :data
    ASSERT(. <= 0x47000000, "the data runs into the uncached region")

    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}
