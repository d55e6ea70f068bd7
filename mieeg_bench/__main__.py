from mieeg_bench.cli import main

main()
