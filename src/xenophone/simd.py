"""SIMD intrinsics on Float32x16, a numba type that holds LANE_COUNT float32 values.

Numba does not keep loop accumulators in vector registers by itself. LLVM maps this type onto the processor's vector
instructions. The docstrings describe each intrinsic as a kernel calls it: numba supplies typing_context. Arrays must be
contiguous float32, indices are flat and unchecked, and arithmetic broadcasts a scalar operand to every lane.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_COUNT = 16
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)


class _Float32x16Type(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Float32x16")


_float32x16 = _Float32x16Type()


@register_model(_Float32x16Type)
class _Float32x16Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOAT_VECTOR)


def _emit_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit a vector pointer to flat index args[1] of the array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _FLOAT_VECTOR.as_pointer())


def _emit_broadcast(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Emit the conversion of a scalar to a vector. A vector is returned unchanged."""
    if isinstance(numba_type, _Float32x16Type):
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first_lane = builder.insert_element(_FLOAT_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, _INT_VECTOR(None))


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the LANE_COUNT consecutive elements of array that start at index."""
    return _float32x16(array, types.intp), lambda *call: call[1].load(_emit_address(*call), align=4)


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the vector value to the LANE_COUNT consecutive elements of array that start at index."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, value), emit_code


@intrinsic
def broadcast_element(typing_context: Any, array: Any, index: Any) -> Any:
    """Return a vector with the element of array at index in every lane."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.bitcast(_emit_address(context, builder, signature, args), ir.FloatType().as_pointer())
        return _emit_broadcast(context, builder, types.float32, builder.load(pointer))

    return _float32x16(array, types.intp), emit_code


def _define_elementwise(operation: Callable[..., Any], *numba_types: Any) -> Any:
    """Return the signature and code generator of a vector operation whose scalar arguments are broadcast."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return operation(
            builder, *(_emit_broadcast(context, builder, *pair) for pair in zip(numba_types, args, strict=True))
        )

    return _float32x16(*numba_types), emit_code


def _emit_multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    signature = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.fmuladd.v16f32"), [a, b, c])


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_polynomial(builder: Any, x: Any, coefficients: tuple[float, ...]) -> Any:
    """Emit Horner's rule for coefficients in descending order of degree."""
    value = _FLOAT_VECTOR(coefficients[0])
    for coefficient in coefficients[1:]:
        value = _emit_multiply_add(builder, value, x, _FLOAT_VECTOR(coefficient))
    return value


def _emit_exp(builder: Any, x: Any) -> Any:
    """Emit 2^n times a Taylor series in the remainder, which is accurate to six digits for x <= 0."""
    x = _emit_maximum(builder, x, _FLOAT_VECTOR(-60.0))
    exponent = builder.fptosi(
        _emit_multiply_add(builder, x, _FLOAT_VECTOR(1.4426950408889634), _FLOAT_VECTOR(-0.5)), _INT_VECTOR
    )
    remainder = _emit_multiply_add(
        builder, builder.sitofp(exponent, _FLOAT_VECTOR), _FLOAT_VECTOR(-0.6931471805599453), x
    )
    series = _emit_polynomial(builder, remainder, (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0))
    return builder.bitcast(
        builder.add(builder.bitcast(series, _INT_VECTOR), builder.shl(exponent, _INT_VECTOR(23))), _FLOAT_VECTOR
    )


def _emit_log(builder: Any, x: Any) -> Any:
    """Emit the exponent times log 2, plus the series of artanh for the mantissa."""
    bits = builder.bitcast(x, _INT_VECTOR)
    exponent = builder.sub(builder.ashr(bits, _INT_VECTOR(23)), _INT_VECTOR(127))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _INT_VECTOR(23))), _FLOAT_VECTOR)
    ratio = builder.fdiv(builder.fsub(mantissa, _FLOAT_VECTOR(1.0)), builder.fadd(mantissa, _FLOAT_VECTOR(1.0)))
    series = _emit_polynomial(builder, builder.fmul(ratio, ratio), (2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))
    exponent_term = builder.fmul(builder.sitofp(exponent, _FLOAT_VECTOR), _FLOAT_VECTOR(0.6931471805599453))
    return _emit_multiply_add(builder, series, ratio, exponent_term)


@intrinsic
def broadcast_scalar(typing_context: Any, value: Any) -> Any:
    """Return a vector with value in every lane."""
    return _define_elementwise(lambda builder, x: x, value)


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c in each lane, fused if the processor supports it."""
    return _define_elementwise(_emit_multiply_add, a, b, c)


@intrinsic
def subtract_vectors(typing_context: Any, a: Any, b: Any) -> Any:
    """Return a - b in each lane."""
    return _define_elementwise(lambda builder, x, y: builder.fsub(x, y), a, b)


@intrinsic
def add_vectors(typing_context: Any, a: Any, b: Any) -> Any:
    """Return a + b in each lane."""
    return _define_elementwise(lambda builder, x, y: builder.fadd(x, y), a, b)


@intrinsic
def compute_maximum(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the larger of a and b in each lane."""
    return _define_elementwise(_emit_maximum, a, b)


@intrinsic
def compute_exp(typing_context: Any, x: Any) -> Any:
    """Return exp(max(x, -60)) in each lane, accurate to six digits for x <= 0."""
    return _define_elementwise(_emit_exp, x)


@intrinsic
def compute_log(typing_context: Any, x: Any) -> Any:
    """Return the natural logarithm of x, which must be positive, in each lane."""
    return _define_elementwise(_emit_log, x)
