// Where a core differs from what LLVM's tables say of it, or they say nothing.
// Each row has the start of a CPU's name, a vector width or 0 for any, and the
// figures. Later rows win.

// Caches. An operand may take all of the L1 and half of the L2.
{"znver4", 0, "l2_bytes=524288"},
{"znver5", 0, "l1_bytes=49152 l2_bytes=524288"},
{"skylake-avx512", 0, "l2_bytes=524288"},
{"cascadelake", 0, "l2_bytes=524288"},
{"icelake", 0, "l1_bytes=49152"},
{"icelake-server", 0, "l2_bytes=655360"},
{"alderlake", 0, "l1_bytes=49152 l2_bytes=655360"},
{"sapphirerapids", 0, "l1_bytes=49152 l2_bytes=1048576"},
{"emeraldrapids", 0, "l1_bytes=49152 l2_bytes=1048576"},
{"graniterapids", 0, "l1_bytes=49152 l2_bytes=1048576"},
{"neoverse", 0, "l1_bytes=65536"},
{"apple-m", 0, "l1_bytes=131072 l2_bytes=1048576"},

// The tables leave out the second 512-bit multiplier of Intel's servers, and
// describe some cores by an older one.
{"icelake-server", 512, "multiplies_per_cycle=2 stores_per_cycle=1"},
{"sapphirerapids", 512, "multiplies_per_cycle=2 loads_per_cycle=2 stores_per_cycle=1"},
{"emeraldrapids", 512, "multiplies_per_cycle=2 loads_per_cycle=2 stores_per_cycle=1"},
{"graniterapids", 512, "multiplies_per_cycle=2 loads_per_cycle=2 stores_per_cycle=1"},
{"diamondrapids", 512, "multiplies_per_cycle=2 loads_per_cycle=2 stores_per_cycle=1"},
{"lunarlake", 0, "multiplies_per_cycle=2 vector_operations_per_cycle=4 loads_per_cycle=3"},
{"znver2", 0, "loads_per_cycle=2 stores_per_cycle=1"},
{"znver5", 0, "multiplies_per_cycle=2 vector_operations_per_cycle=4 instructions_in_flight=448 add_latency=2 permute_latency=5 division_cycles=4"},
{"apple-m", 0, "multiplies_per_cycle=4 vector_operations_per_cycle=4 loads_per_cycle=3"},

// The rows below are fitted to timings of the kernels that //tests/regret makes.
{"znver1", 0, "vector_operations_per_cycle=2.5 loads_per_cycle=2 stores_per_cycle=1 instructions_per_cycle=5 instructions_in_flight=200 multiplies_per_cycle=2 accumulate_latency=4 add_latency=4 division_cycles=4"},
{"znver5", 512, "instructions_per_cycle=8 instructions_in_flight=800 move_cycles=0.08 store_cycles=0.43 queued_store_cycles=1.8 hidden_stores=12 split_store_cycles=0.6 spill_cycles=2 edge_cycles=0.55 l2_line_cycles=1.4 contention=0.4 overlap=0.1 loop_cycles=1.2"},
