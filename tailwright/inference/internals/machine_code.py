"""Compile functions that are written in LLVM's language."""

import os

import llvmlite.binding as llvm


def machine_code(source: str) -> llvm.ExecutionEngine:
    """For this processor or, as in numba, for the one that NUMBA_CPU_NAME names. It lives as long as the result."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    named = os.getenv("NUMBA_CPU_NAME")
    features = os.getenv("NUMBA_CPU_FEATURES", "" if named else llvm.get_host_cpu_features().flatten())
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(named or llvm.get_host_cpu_name(), features, opt=2, jit=True)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
