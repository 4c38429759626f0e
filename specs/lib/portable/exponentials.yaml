library: exponentials
doc: The exponential and what follows from it. Nothing here branches, and only the hyperbolic functions divide.
use: [portable/floats]
functions: |
  # (expm1(r) - r) / r**2 for |r| <= log(2) / 2
  EXPM1_F32 = (0.49999997, 0.16666543, 0.0416672, 0.008366638, 0.0013882597)
  EXPM1_F64 = (
      0.5000000000000006, 0.16666666666666588, 0.041666666666575335, 0.008333333333390005, 0.0013888888932067265,
      0.0001984126971837539, 2.480150463416914e-05, 2.7557407599229714e-06, 2.762630443831497e-07,
      2.5053960021755394e-08,
  )
  # (sinh(x) - x) / x**3 in powers of x**2, for |x| <= 1
  SINH_F32 = (0.16666718, 0.008330223, 0.00020376632)
  SINH_F64 = (
      0.16666666666666025, 0.008333333333458115, 0.00019841269760530007, 2.7557343235170025e-06, 2.5048500335392318e-08,
      1.632538409598095e-10,
  )
  # log(erfc(x)) / x from 0 to where erf rounds to 1, which is below 4 and 6
  ERF_F32 = (
      -1.1283792, -0.63661504, -0.10283081, 0.019386457, -0.0003210304, -0.001151134, 0.00033925826, -3.4159264e-05,
  )
  ERF_F64 = (
      -1.1283791670955123, -0.6366197723676801, -0.10277260329603816, 0.019128446872715664, 0.0002091962829657546,
      -0.0016962179187150865, 0.0005901809569399701, -2.6065279763314754e-05, -6.403234554556766e-05,
      2.887290797042044e-05, -2.194864085942538e-06, -4.184867462724787e-06, 2.9298062589234903e-06,
      -1.1704290714009072e-06, 3.31964537380161e-07, -7.014790704291103e-08, 1.106015983375635e-08,
      -1.2683173376996678e-09, 1.0004410743621374e-10, -4.851514347338302e-12, 1.0887698686109245e-13,
  )

  def exp2_limit(T):
      """A little beyond where 2**x overflows and 2**-x rounds to zero."""
      return exponent_bias(T) + T.mantissa + 8

  def exp_limit(T):
      return int(exp2_limit(T) * LN2)

  def ln2_parts(T):
      """Their sum is log(2), and the first is so short that its product with any exponent is exact."""
      return (0.693145751953125, 1.4286068e-06) if T.bits == 32 else (0.6931471805601177, -1.7239444525614835e-13)

  def minus_ln2_times(x, n):
      """x - n log(2), in two steps of which the first is exact."""
      HEAD, TAIL = ln2_parts(type(x))
      return x - n * HEAD - n * TAIL

  def expm1_near_zero(r):
      """exp(r) - 1 for |r| <= log(2) / 2."""
      return r + r * r * polynomial(r, EXPM1_F32, EXPM1_F64)

  def times_power_of_two(x, n):
      """x * 2**n for x near 1. The first half of n joins its exponent, so that one product overflows or underflows."""
      T = type(x).element
      first = n >> 1
      return bitcast(T, bitcast(signed(T), x) + (first << T.mantissa)) * power_of_two(n - first)

  def moderate_expm1(x):
      """exp(x) - 1 where exp(x) is a normal number, well short of overflow."""
      n = nearest_integer(x * LOG2_E)
      scale = power_of_two(n)
      return scale * expm1_near_zero(minus_ln2_times(x, type(x)(n))) + (scale - 1)

  def half_exp(x):
      """exp(|x|) / 2, which stays finite for longer than exp does."""
      T = type(x).element
      bounded = capped(x, exp_limit(T))
      n = nearest_integer(bounded * LOG2_E)
      return times_power_of_two(1 + expm1_near_zero(minus_ln2_times(bounded, T(n))), n - 1)

  def precise_exp(x):
      """2**n exp(r), where x = n log(2) + r."""
      T = type(x).element
      bounded = limited(x, exp_limit(T))
      n = nearest_integer(bounded * LOG2_E)
      exp_r = 1 + expm1_near_zero(minus_ln2_times(bounded, T(n)))
      return where(isnan(x), x, times_power_of_two(exp_r, n))

  def reduced_exp(x):
      """2**n exp(r), where x = n log(2) + r. The device's own exp is accurate enough only that near zero."""
      bounded = limited(x, exp_limit(f32))
      n = nearest_integer(bounded * LOG2_E)
      return where(isnan(x), x, times_power_of_two(raw_exp(minus_ln2_times(bounded, f32(n))), n))

  def reduced_exp2(x):
      """2**n exp(r), where x = n + r / log(2). The device's own exp need not give exactly 1 for 0."""
      bounded = limited(x, exp2_limit(f32))
      n = nearest_integer(bounded)
      rest = bounded - f32(n)
      return where(isnan(x), x, times_power_of_two(where(rest == 0, 1, raw_exp(rest * LN2)), n))

  def strict_exp(x):
      """2**n exp(r), where x = n log(2) + r. It needs float arithmetic as written, which -ffast-math is not."""
      T = type(x).element
      LIMIT = exp_limit(T)
      ROUNDER = 1.5 * 2**T.mantissa + 2 * exponent_bias(T)
      bounded = min(LIMIT, max(-LIMIT, x))  # NaN stays, and carries through
      rounded = bounded * LOG2_E + ROUNDER
      r = minus_ln2_times(bounded, rounded - ROUNDER)
      exp_r = 1 + r * (1 + r * polynomial(r, EXPM1_F32, EXPM1_F64))
      # The last bits of the sum are n and two biases: the exponents of two factors, each a normal number.
      both = bitcast(unsigned(T), rounded)
      half = both >> 1
      return exp_r * bitcast(T, half << T.mantissa) * bitcast(T, both - half << T.mantissa)

  def strict_expm1_below_zero(x):
      """exp(x) - 1 for x <= 0, where exp(x) is a normal number. NaN carries through, given arithmetic as written."""
      T = type(x).element
      ROUNDER = 1.5 * 2**T.mantissa + exponent_bias(T)
      rounded = x * LOG2_E + ROUNDER
      scale = bitcast(T, bitcast(unsigned(T), rounded) << T.mantissa)
      return scale * expm1_near_zero(minus_ln2_times(x, rounded - ROUNDER)) + (scale - 1)

  def strict_tanh(x):
      """-t / (2 + t) with t = expm1(-2 |x|), which ends as exactly 1 / 1."""
      LIMIT = type(x).mantissa
      t = strict_expm1_below_zero(-2 * min(LIMIT, abs(x)))
      return with_sign_of(x, abs(t) / (2 + t))

  def strict_erf(x):
      """-expm1(log(erfc(|x|))), since that logarithm is close to a polynomial."""
      LIMIT = 4 if type(x).bits == 32 else 6
      size = min(LIMIT, abs(x))
      return with_sign_of(x, abs(strict_expm1_below_zero(size * polynomial(size, ERF_F32, ERF_F64))))

  def precise_exp2(x):
      """2**n exp(r), where x = n + r / log(2)."""
      T = type(x).element
      bounded = limited(x, exp2_limit(T))
      n = nearest_integer(bounded)
      exp_r = 1 + expm1_near_zero((bounded - T(n)) * LN2)
      return where(isnan(x), x, times_power_of_two(exp_r, n))

  def precise_expm1(x):
      """exp(x) - 1, which is exp(x) itself or -1 once x is large."""
      LARGE = type(x).mantissa
      moderate = with_sign_of(x, moderate_expm1(limited(x, LARGE)))
      return where(isnan(x) | (x > LARGE), exp(x), moderate)

  def precise_sinh(x):
      """A polynomial where the two exponentials would cancel."""
      size = abs(x)
      square = x * x
      rising = half_exp(x)
      near_zero = size + size * square * polynomial(square, SINH_F32, SINH_F64)
      return where(isnan(x), x, with_sign_of(x, where(size < 1, near_zero, rising - 0.25 / rising)))

  def precise_cosh(x):
      """(exp(x) + exp(-x)) / 2."""
      rising = half_exp(x)
      return where(isnan(x), x, rising + 0.25 / rising)

  def precise_tanh(x):
      """-t / (2 + t) with t = expm1(-2 |x|), which ends as exactly 1 / 1."""
      t = moderate_expm1(-2 * capped(x, type(x).mantissa))
      return where(isnan(x), x, with_sign_of(x, abs(t) / (2 + t)))

  def precise_erf(x):
      """-expm1(log(erfc(|x|))), since that logarithm is close to a polynomial."""
      size = capped(x, 4 if type(x).bits == 32 else 6)
      log_erfc = size * polynomial(size, ERF_F32, ERF_F64)
      # With `abs` and `with_sign_of`, the LLVM 15 in Debian 12's Mesa makes a wrong instruction of this for AVX-512.
      return where(isnan(x), x, copy_sign(moderate_expm1(log_erfc), x))
