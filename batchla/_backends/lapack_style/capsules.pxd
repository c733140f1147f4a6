from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer


cdef inline int resolve(void** functions, module, str name, str complex_name) except -1:
    """Look a routine up in all four precisions, which `cimport` would make four declarations."""
    for dtype, letter in enumerate("sdcz"):
        capsule = module.__pyx_capi__[letter + (complex_name if letter in "cz" else name)]
        functions[<int>dtype] = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
