library: logarithms
doc: Logarithms, and the inverse hyperbolic functions that follow from them. Nothing here branches.
use: [portable/floats]
functions: |
  # (log1p(f) - f) / f**2 where 1 + f is between sqrt(1/2) and sqrt(2)
  LOG1P_F32 = (-0.4999999, 0.3333395, -0.25001743, 0.19962037, -0.16570696, 0.14918448, -0.14306764, 0.08732972)
  LOG1P_F64 = (
      -0.5000000000000003, 0.33333333333333026, -0.24999999999974934, 0.20000000000085197, -0.16666666671353483,
      0.14285714279619394, -0.12499999604638799, 0.11111111099141939, -0.10000017934062244, 0.09090927434645805,
      -0.08332864172622328, 0.076914334083707, -0.0714993678041194, 0.06685930437503455, -0.06194365545021342,
      0.05659001280185011, -0.056781459136604366, 0.06529460008827787, -0.060059373462907455, 0.026173072252763198,
  )

  def normal_exponent_and_fraction(x):
      """The integer n and the f of a positive normal x = 2**n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2)."""
      T = type(x).element
      bits = bitcast(signed(T), x)
      shift = bits - bitcast(signed(T), T(0.5**0.5)) >> T.mantissa
      return shift, bitcast(T, bits - (shift << T.mantissa)) - 1

  def exponent_and_fraction(x):
      """The same for |x|, which may be subnormal, with n as a float."""
      T = type(x).element
      I = signed(T)
      raw = bitcast(I, magnitude_bits(x))
      subnormal = raw < 2**T.mantissa
      bits = where(subnormal, bitcast(I, T(raw)), raw)  # converting the bits of a subnormal scales it exactly
      shift, f = normal_exponent_and_fraction(bitcast(T, bits))
      return T(where(subnormal, shift - (exponent_bias(T) - 1 + T.mantissa), shift)), f

  def log1p_near_zero(f):
      """log(1 + f) where 1 + f is between sqrt(1/2) and sqrt(2)."""
      return f + f * f * polynomial(f, LOG1P_F32, LOG1P_F64)

  def with_log_limits(x, logarithm):
      """The logarithm given, unless x is zero, negative, infinite or NaN."""
      T = type(x).element
      bits = bitcast(signed(T), x)
      return where(magnitude_bits(x) == 0, -inf, where(bits < 0, nan, where(bits < infinity_bits(T), logarithm, x)))

  def precise_log(x):
      """n log(2) + log(1 + f), where x = 2**n (1 + f)."""
      n, f = exponent_and_fraction(x)
      return with_log_limits(x, n * LN2 + log1p_near_zero(f))

  def precise_log2(x):
      """n + log2(1 + f), where x = 2**n (1 + f)."""
      n, f = exponent_and_fraction(x)
      return with_log_limits(x, n + log1p_near_zero(f) * LOG2_E)

  def precise_log1p(x):
      """As log(1 + x), but near zero x takes the place of the fraction that the sum has rounded."""
      whole = 1 + x
      n, f = normal_exponent_and_fraction(whole)
      return with_log_limits(whole, with_sign_of(x, type(x)(n) * LN2 + log1p_near_zero(where(n == 0, x, f))))

  def precise_asinh(x):
      """log(|x| + sqrt(x**2 + 1)) without the cancellation near zero, and log(2 |x|) before the square overflows."""
      size = abs(x)
      square = x * x
      large = size > 2 ** type(x).mantissa
      logarithm = log1p(where(large, size, size + square / (1 + sqrt(1 + square))))
      return with_sign_of(x, where(large, logarithm + LN2, logarithm))

  def precise_acosh(x):
      """log(x + sqrt(x**2 - 1)) without the cancellation near 1, and log(2 x) before the square overflows."""
      excess = x - 1
      large = x > 2 ** type(x).mantissa
      logarithm = log1p(where(large, x, excess + sqrt(excess * (x + 1))))
      return where(isnan(x) | (x < 1), nan, where(large, logarithm + LN2, logarithm))

  def precise_atanh(x):
      """log((1 + x) / (1 - x)) / 2 without the cancellation near zero."""
      size = abs(x)
      inside = 0.5 * log1p(2 * size / (1 - size))
      return where(isnan(x) | (size > 1), nan, with_sign_of(x, where(size == 1, inf, inside)))
