#pragma once

typedef void probe(void *buffer);

probe short_loop, long_loop, memory_instructions, cached_words, uncached_words, lines_from_memory,
    lines_from_another_core, dirty_lines, sequential_lines, fill_lines, scattered_pages, scattered_code, loop_exits,
    random_jumps, multiply_chain, pointer_chain, float_chain, system_instructions, self_irqs, self_fiqs;
