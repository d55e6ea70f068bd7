"""Benchmark motor-imagery EEG decoders with MOABB."""
