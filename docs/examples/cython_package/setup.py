from Cython.Build import cythonize
from setuptools import Extension, setup

import batchla

extension = Extension(
    "many_systems",
    ["many_systems.pyx"],
    include_dirs=[batchla.get_include()],
    extra_compile_args=["-fopenmp"],
    extra_link_args=["-fopenmp"],
)
setup(ext_modules=cythonize(extension))
