// Calls a function that misses the instruction micro-TLB, at every distance from 65,472 to 65,599 instructions, twice.
	.global _start
_start:
	mov x19, #0
1:	bl hops
	ubfx x0, x19, #1, #6
	mov x1, #32723
	add x0, x0, x1
	tbz x19, #0, 2f
	nop
2:	subs x0, x0, #1
	b.ne 2b
	add x19, x19, #1
	cmp x19, #256
	b.ne 1b
	mov x8, #93 // exit
	svc #0

	.p2align 12
	.type hops, %function
hops:
	.irp line, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
	b 3f
	.p2align 12
	.skip 64 * \line
3:
	.endr
	ret
	.size hops, . - hops
