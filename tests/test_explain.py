"""keel.explain."""

import html.parser
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import keel
from launches import MIB, line
from processes import in_new_process
from test_sharding import training_problem, training_step


def shaped(*shape, spec=None):
    sharding = spec and NamedSharding(line(), spec)
    return jax.ShapeDtypeStruct(shape, np.float32, sharding=sharding)


def attention(q, k):
    scores = jnp.tanh(q @ k.T)
    return scores @ (scores @ k)  # The second product needs all of the first, so no strips help.


@in_new_process(KEEL_NUM_DEVICES=4)
def test_the_peak_is_what_a_run_then_holds():
    weights, x = training_problem()
    step = jax.jit(training_step, donate_argnums=0)
    sharding = NamedSharding(line(), P("i"))
    weights, x = jax.tree.map(jnp.copy, jax.device_put((weights, x), sharding))
    explanation = keel.explain(step, weights, x)
    jax.block_until_ready(step(weights, x))
    assert explanation.fits
    assert explanation.peak_bytes == tuple(
        d.memory_stats()["peak_bytes_in_use"] for d in jax.devices()
    )
    assert {"all_gather", "reduce_scatter"} <= {c["name"] for c in explanation.collectives}


def test_the_largest_tensor_is_named_with_its_line():
    before = jax.devices()[0].memory_stats()["num_allocs"]
    explanation = keel.explain(attention, shaped(2**20, 64), k=shaped(2**20, 64))
    assert jax.devices()[0].memory_stats()["num_allocs"] == before
    assert not explanation.fits
    largest = explanation.live_at_peak[0]
    assert (largest["type"], largest["bytes"]) == ("f32[1048576,1048576]", 2**42)
    assert largest["source"] == f"{__file__}:{inspect.getsourcelines(attention)[1] + 1}"
    assert "does not fit: it needs 4.00 TiB on one device" in str(explanation)


def test_a_tensor_past_the_limit_does_not_fit():
    explanation = keel.explain(lambda x: jnp.sin(x).sum(), shaped(*[1024] * 5))
    assert not explanation.fits
    assert "The limit for one tensor" in str(explanation)


@in_new_process(KEEL_NUM_DEVICES=4, KEEL_DEVICE_MEMORY="3MiB")
def test_a_sharding_decides_whether_it_fits():
    assert not keel.explain(jnp.sum, shaped(MIB)).fits
    sharded = keel.explain(jnp.sum, shaped(MIB, spec=P("i")))
    assert sharded.fits and len(sharded.peak_bytes) == 4
    assert [(c["name"], c["bytes"]) for c in sharded.collectives] == [("all_reduce", 4)]


def test_names_and_paths_stay_text_in_the_page(tmp_path):
    name = "</title><script>alert('é')</script>\""
    function = eval(compile("lambda tree: jnp.sin(*tree.values())", f"{name}.py", "eval"))
    explanation = keel.explain(function, {name: shaped(8)})
    explanation.save(tmp_path / "report.html")
    tags, texts = set(), []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "svg" in tags and not tags & {"script", "src", "href"}
    assert f"{name}.py:1" in texts
    assert explanation._repr_html_().startswith("<div")


def test_what_keel_cannot_run_is_an_error():
    call = jax.ffi.ffi_call("no_such_target", shaped(2))
    with pytest.raises(jax.errors.JaxRuntimeError, match="no_such_target"):
        keel.explain(call)
