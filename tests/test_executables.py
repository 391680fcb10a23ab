"""What JAX can do with a compiled program besides running it: store it, and ask about it."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from jax.sharding import NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

from processes import in_new_process

X = np.arange(48, dtype=np.float32).reshape(8, 6)

USES_THE_CACHE = """
    import jax
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    total = jax.jit(lambda: jax.numpy.arange(10).sum())()
    print(total, "/jax/compilation_cache/cache_hits" in events)
"""


def gram(x):
    return x @ x.T


def test_the_persistent_cache_is_hit_and_survives_a_damaged_entry(run_python, tmp_path):
    variables = {
        "JAX_COMPILATION_CACHE_DIR": tmp_path,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    assert run_python(USES_THE_CACHE, **variables).stdout == "45 False\n"
    assert run_python(USES_THE_CACHE, **variables).stdout == "45 True\n"
    for entry in tmp_path.glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert run_python(USES_THE_CACHE, **variables).stdout == "45 False\n"


@pytest.mark.parametrize("count", [1, 4])
def test_a_serialized_executable_runs(count):
    devices = jax.devices()[:count]
    x = jax.device_put(X, NamedSharding(jax.sharding.Mesh(devices, "x"), PartitionSpec("x")))
    stored = pickle.dumps(serialize_executable.serialize(jax.jit(gram).lower(x).compile()))
    loaded = serialize_executable.deserialize_and_load(
        *pickle.loads(stored), execution_devices=devices
    )
    assert_array_equal(loaded(x), gram(X))


@pytest.mark.parametrize(
    ("offset", "message"),
    [(0, "Keel did not write it"), (8, "its format is version 0"), (200, "checksum is wrong")],
)
def test_a_damaged_executable_is_an_error(offset, message):
    payload, *trees = serialize_executable.serialize(jax.jit(gram).lower(X).compile())
    damaged = bytearray(payload)
    damaged[payload.index(b"KEELEXEC") + offset] ^= 1
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        serialize_executable.deserialize_and_load(
            bytes(damaged), *trees, execution_devices=jax.devices()[:1]
        )


def test_an_exported_function_and_its_gradient():
    exported = jax.export.export(jax.jit(lambda x: jnp.linalg.cholesky(x).trace()))(np.eye(3))
    loaded = jax.export.deserialize(exported.serialize(vjp_order=1))
    assert_allclose(jax.grad(loaded.call)(4 * jnp.eye(3)), np.eye(3) / 4)


def test_the_analyses_count_operations_and_bytes():
    compiled = jax.jit(lambda x, y: x @ y).lower(np.ones((64, 32)), np.ones((32, 128))).compile()
    assert compiled.cost_analysis()["flops"] == pytest.approx(2 * 64 * 32 * 128, rel=0.1)
    memory = compiled.memory_analysis()
    assert memory.argument_size_in_bytes == 4 * (64 * 32 + 32 * 128)
    assert memory.output_size_in_bytes == 4 * 64 * 128


def test_as_text_lists_the_steps_with_the_users_lines():
    def program(x):
        return jnp.fft.fft(x)

    line = program.__code__.co_firstlineno + 1
    text = jax.jit(program).lower(X).compile().as_text()
    assert f"fft at {__file__}:{line}: kernel" in text


@in_new_process()
def test_the_topology_has_the_fingerprint_that_stored_caches_are_keyed_by():
    topology = jax._src.lib.xla_client.get_topology_for_devices(jax.devices())
    assert topology.fingerprint() == 7443083348184311683
