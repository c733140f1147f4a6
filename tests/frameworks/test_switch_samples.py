"""PyTorch's own samples and error inputs of each operator, with the switch on and with it off."""

import functools
import warnings

import hypothesis
import pytest

pytestmark = [pytest.mark.not_emulated, pytest.mark.filterwarnings("ignore:.*is deprecated")]
torch = pytest.importorskip("torch", "2.11")

# By PyTorch's name for a function: the operation that `routed` counts it under.
OPERATIONS = {
    **{f"linalg.{x}": x for x in ("lu_solve", "det", "slogdet", "solve_triangular", "qr", "lstsq")},
    **{
        f"linalg.{x}{ex}": x
        for x in ("lu_factor", "solve", "inv", "cholesky")
        for ex in ("", "_ex")
    },
    **{x: x for x in ("cholesky_solve", "cholesky_inverse", "triangular_solve", "geqrf", "ormqr")},
    **{x: x for x in ("bmm", "baddbmm", "matrix_exp")},
    **dict.fromkeys(["linalg.eigh", "linalg.eigvalsh"], "eigh"),
    **dict.fromkeys(["linalg.svd", "linalg.svdvals", "linalg.pinv", "linalg.matrix_rank"], "svd"),
    **{f"linalg.{x}": x for x in ("eig", "eigvals")},
    "linalg.householder_product": "householder_product",
    "linalg.lu": "lu_factor",
    "logdet": "slogdet",
}
PIVOTED = "linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex"
each_function = pytest.mark.parametrize("name", OPERATIONS)


@functools.cache
def described(name):
    from torch.testing._internal.common_methods_invocations import op_db

    hypothesis.settings.load_profile("seeded")  # That import loads one of its own.
    return next(x for x in op_db if x.name == name and not x.variant_test_name)


def samples(name, place, dtype, **options):
    torch.manual_seed(0)
    device = place.torch_device
    return [*described(name).sample_inputs(device, getattr(torch, dtype), **options)]


def parts(result):
    return [result] if torch.is_tensor(result) else [*result]


def call(name, sample, **options):
    return described(name)(sample.input, *sample.args, **sample.kwargs, **options)


def outcome(function):
    """Return the results, or the error's type and message."""
    try:
        return parts(function())
    except Exception as error:
        return type(error), str(error).splitlines()[0]


def comparable(name, results):
    """Vectors may differ in their phases, and in how they complete a basis.

    Complex pivots may differ too: cuBLAS's are not LAPACK's, which batchla's are.
    """
    if name in PIVOTED and results[0].is_complex():
        p, l, u = results if name == "linalg.lu" else torch.lu_unpack(*results[:2])
        return [p @ l @ u if p.numel() else l @ u, *results[2:] * (name != "linalg.lu")]
    if name == "linalg.eigh":
        w, v = results
        return [w, v * w[..., None, :] @ v.mH, v.mH @ v]
    if name in ("linalg.eig", "linalg.eigvals"):  # The order of the values may differ.
        w, *vectors = results
        return [
            w.real.sort().values,
            w.imag.sort().values,
            *(v * w[..., None, :] @ v.mH for v in vectors),
        ]
    if name == "linalg.svd":
        (u, s, vh), r = results, results[1].shape[-1]
        return [s, u[..., :r] * s[..., None, :] @ vh[..., :r, :], u.mH @ u, vh @ vh.mH]
    return results


def assert_agree(ours, theirs, dtype):
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    for x, expected in zip(ours, theirs, strict=True):
        tolerance = 0
        if x.numel() and (x.is_floating_point() or x.is_complex()):
            size = expected.abs().nan_to_num(posinf=0).max().item()
            tolerance = 5000 * torch.finfo(getattr(torch, dtype)).eps * max(size, 1)
        torch.testing.assert_close(x, expected, rtol=0, atol=tolerance, equal_nan=True)


def layout(x):
    """As the compiler checks it."""
    return [stride for stride, extent in zip(x.stride(), x.shape, strict=True) if extent > 1]


def is_left_to_pytorch(sample):
    given = sample.input, *sample.args, *sample.kwargs.values()
    has_empty = any(torch.is_tensor(x) and not x.numel() for x in given)
    return has_empty or sample.kwargs.get("pivot") is False


@each_function
def test_values_and_strides(switch, place, name, dtype):
    taken = 0
    for sample in samples(name, place, dtype):
        theirs = parts(call(name, sample))
        with switch.enabled():
            ours = parts(call(name, sample))
        assert [*map(layout, ours)] == [*map(layout, theirs)], sample
        assert_agree(comparable(name, ours), comparable(name, theirs), dtype)
        if not is_left_to_pytorch(sample):
            assert switch.routed()[OPERATIONS[name]] == (1, 0), sample
            taken += 1
    assert taken


@pytest.mark.parametrize(
    "name", [x for x in OPERATIONS if x not in ("geqrf", "linalg.matrix_rank")]
)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives(switch, place, name, dtype):
    def derivatives(sample):
        inputs = [x for x in (sample.input, *sample.args) if getattr(x, "requires_grad", False)]
        results = call(name, sample)
        if name in PIVOTED and sample.input.is_complex():
            results = comparable(name, parts(results))
        else:
            results = parts(sample.output_process_fn_grad(results))
        loss = sum((x + 1).abs().square().sum() for x in results if x.requires_grad)
        return torch.autograd.grad(loss, inputs, retain_graph=True)

    for sample in samples(name, place, dtype, requires_grad=True):
        theirs = outcome(functools.partial(derivatives, sample))
        with switch.enabled():
            ours = outcome(functools.partial(derivatives, sample))
        if isinstance(theirs, list):
            torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=1e-7, equal_nan=True)
        else:
            assert ours == theirs


def blank(x):
    return x.new_empty(0)


def scattered(x):
    return x.new_full((*x.shape, 2), 77)[..., 0]


def too_large(x):
    return x.new_full((x.numel() + 1,), 77)


def of_another_dtype(x):
    return x.new_empty(0, dtype=torch.complex128 if x.is_floating_point() else torch.int16)


@each_function
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("make", [blank, scattered, too_large, of_another_dtype])
def test_out(switch, place, name, dtype, make):
    def write(sample):
        out = tuple(map(make, parts(call(name, sample))))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = outcome(lambda: call(name, sample, out=out if out[1:] else out[0]))
        if isinstance(found, list):
            assert [*map(id, found)] == [*map(id, out)]
        return found, any("resized" in str(x.message) for x in caught)

    for sample in samples(name, place, dtype)[::3]:
        theirs, warned = write(sample)
        with switch.enabled():
            ours, warns = write(sample)
        assert warns == warned
        if not isinstance(theirs, list):
            assert ours == theirs
            continue
        assert_agree(comparable(name, ours), comparable(name, theirs), dtype)
        assert [*map(layout, ours)] == [*map(layout, theirs)], sample
        if make in (blank, scattered) and not is_left_to_pytorch(sample):
            assert switch.routed()[OPERATIONS[name]] == (2, 0), sample


def spoiled(sample):
    """Each operand in turn gets a wrong dtype or shape."""
    given = [sample.input, *sample.args]
    changes = [
        *(lambda x, to=to: x.to(to) for to in (torch.int64, torch.float16, torch.complex64)),
        *(lambda x: x[..., 1:], lambda x: x.flatten(), lambda x: x.sum()),
        *(lambda x: torch.stack([x] * 7), lambda x: x.mT[..., 1:].mT if x.ndim > 1 else x),
    ]
    for i, x in enumerate(given):
        for change in changes if torch.is_tensor(x) else []:
            yield [*given[:i], change(x), *given[i + 1 :]]


@each_function
def test_errors(switch, place, name):
    info, device = described(name), place.torch_device
    wrong = [x.sample_input for x in info.error_inputs(device)] if info.error_inputs_func else []
    calls = [functools.partial(call, name, sample) for sample in wrong]
    usable = [x for x in samples(name, place, "float64") if not is_left_to_pytorch(x)]
    sample = max(usable, key=lambda x: x.input.numel())
    calls += [functools.partial(info, *given, **sample.kwargs) for given in spoiled(sample)]
    errors = 0
    for each in calls:
        theirs = outcome(each)
        with switch.enabled():
            ours = outcome(each)
        if isinstance(theirs, list):
            assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
        else:
            assert ours == theirs
            errors += 1
    assert errors > len(wrong)
