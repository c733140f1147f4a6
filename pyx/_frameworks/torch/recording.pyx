"""Takes a call whose tensors need derivatives.

Plain tensors go round the operator, which takes several times as long as a small call's own work.
"""

from batchla._frameworks.torch.direct cimport Direct
from batchla._frameworks.torch.library cimport DTYPES
from batchla._frontend.signature cimport Argument, Operation

import torch

from batchla._derivatives.rules import Site, can_fail, rule_of
from batchla._frameworks.torch import calls
from batchla._frameworks.torch.autograd import recorded

cdef object Tensor = torch.Tensor, Parameter = torch.nn.Parameter
cdef object has_storage = torch._C._has_storage


cdef class Recorded(Direct):
    cdef bint informs, checking

    def __call__(self, operands):
        return self.results(self.informs, self.checking)


cdef bint has_columns(Argument argument):
    return len(argument.letters) == 2 and argument.letters[1] == "k"


def run(request):
    cdef Operation operation
    operation, operands, flags, check, return_info, out, stream, backend, cutoff, number = request
    is_explained = backend is not None and not isinstance(backend, str)
    if out is not None or stream is not None or is_explained or not rule_of(operation):
        return calls.run(request)
    # As for the operator, a vector becomes a matrix of one column.
    cdef list matrices = []
    cdef bint has_vector = False
    for x, argument in zip(operands, operation.inputs):
        if type(x) is not Tensor and type(x) is not Parameter or not has_storage(x):
            return calls.run(request)
        if has_columns(argument) and x.ndim == 1:
            x, has_vector = x.unsqueeze(-1), True
        matrices.append(x)

    cdef Recorded call = Recorded.__new__(Recorded)
    call.bind(operation, tuple(matrices))
    call.checking = check and operation.raises and not return_info
    call.informs = return_info or can_fail(operation)
    call.set_options(flags, backend, cutoff, number, call.checking)
    site = Site(operation, flags, call.options.cutoff, DTYPES[call.binding.dtype], number)
    cdef list results = list(recorded(site, call, *matrices))
    if has_vector:
        for i, argument in enumerate(operation.outputs):
            results[i] = results[i].squeeze(-1) if has_columns(argument) else results[i]
    return operation.result_of(results, return_info)
