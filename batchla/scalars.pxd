# The fused types of everything that can be cimported. Their members never change their order.

ctypedef fused scalar:
    float
    double
    float complex
    double complex

# Of the same precision as `scalar`.
ctypedef fused real:
    float
    double

# Of the same precision as `scalar`.
ctypedef fused complex_scalar:
    float complex
    double complex
