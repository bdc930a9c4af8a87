"""The plain product of two complex numbers, for compiled loops.

From Python 3.14 numba tests every product for NaN, to recover an infinite result as CPython does.
That keeps loops from using vector instructions, and reports take half as long again.
"""

import operator
from itertools import product
from typing import Any

from numba import types
from numba.cpython.numbers import complex_mul_impl
from numba.extending import lower_builtin


def _plain(z: complex, w: complex) -> complex:
    return complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


def use_plain_product(fast_math: set[str]) -> None:
    """In functions with exactly these flags. Other code in the process keeps numba's own."""

    def multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.fastmath and context.fastmath.flags == fast_math:
            return context.compile_internal(builder, _plain, signature, arguments)
        return complex_mul_impl(context, builder, signature, arguments)  # type: ignore[no-untyped-call]

    operations, kinds = (operator.mul, operator.imul), (types.complex64, types.complex128)
    for operation, kind in product(operations, kinds):
        lower_builtin(operation, kind, kind)(multiply)  # type: ignore[no-untyped-call]
