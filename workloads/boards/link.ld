/* One segment, at the address that the Makefile gives. */
ENTRY(_start)

SECTIONS {
    . = load_address;
    .text : { KEEP(*(.text.start)) *(.text .text.*) *(.rodata .rodata.*) *(.data .data.*) }
    .bss : ALIGN(16) {
        bss_start = .;
        *(.bss .bss.*)
        . = ALIGN(16);
        bss_end = .;
    }
    .noinit (NOLOAD) : { *(.noinit .noinit.*) }

    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}
