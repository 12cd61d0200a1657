def poly(x, a0, a1, a2, a3, a4, a5, a6, a7, a8, a9):
    return (
        a0 * x**0
        + a1 * x**1
        + a2 * x**2
        + a3 * x**3
        + a4 * x**4
        + a5 * x**5
        + a6 * x**6
        + a7 * x**7
        + a8 * x**8
        + a9 * x**9
    )
