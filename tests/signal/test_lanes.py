from mieeg_bench.signal.lanes import compiler


def doubled(x):
    return 2 * x


def test_a_kernel_is_compiled_again_after_a_change_to_a_file_that_it_inlines(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    inlined = tmp_path / "inlined.py"

    def comes_from_the_cache(source):
        inlined.write_text(source)
        kernel = compiler([inlined])(doubled)
        assert kernel(2) == 4
        return bool(kernel.stats.cache_hits)

    sources = ["WIDTH = 8", "WIDTH = 8", "WIDTH = 4", "WIDTH = 4"]
    assert [comes_from_the_cache(source) for source in sources] == [False, True, False, True]
