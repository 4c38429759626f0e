library: pixels
doc: |
  Images of u8[height, width, 3 or 4]. A pixel travels as a word with red in the low byte, and an RGB pixel's top byte
  may hold anything. Pixels are numbered through the whole image.

functions: |
  def channels_of(words):
      """Four lanes for each word."""
      return bitcast(line(u8, 4 * type(words).lanes), words)

  def words_of(channels):
      return bitcast(u32 if len(channels) == 4 else line(u32, len(channels) // 4), u8(channels))

  def read_word(data, at):
      return bitcast(u32, load(data, at, 4))

  def read_pixel(image, pixel, CHANNELS):
      """By aligned words, which a GPU reads fastest."""
      data, at = image.flat, pixel * CHANNELS
      if CHANNELS == 4:
          return read_word(data, at)
      first = at // 4 * 4
      if first > len(data) - 8:
          return u32(data[at]) | u32(data[at + 1]) << 8 | u32(data[at + 2]) << 16
      low, high, shift = read_word(data, first), read_word(data, first + 4), at % 4 * 8
      return low >> shift | high << 8 << 24 - shift

  def write_pixels(image, word, CHANNELS):
      """Each unit of the cube calls this with pixel ABSOLUTE_POS, and with anything if that is past the end.

      They write whole words, since WGSL and Vulkan need atomics for single bytes.
      """
      data = image.flat
      if CHANNELS == 4:
          if ABSOLUTE_POS < len(data) // 4:
              store(data, ABSOLUTE_POS * 4, bitcast(line(u8, 4), word))
          return
      assert CUBE_DIM % 4 == 0, "a cube's pixels must fill whole words"
      words = shared(u32, CUBE_DIM)
      words[UNIT_POS] = word
      sync_cube()

      # Four pixels make three words.
      place = UNIT_POS % 4
      if place < 3:
          at = ABSOLUTE_POS * 3 + place
          packed = (word & 0xFFFFFF) >> 8 * place | words[UNIT_POS + 1] << 24 - 8 * place
          if at <= len(data) - 4:
              store(data, at, bitcast(line(u8, 4), packed))
          else:
              for k in range(len(data) - at):
                  data[at + k] = u8(packed >> 8 * k)

  def premultiplied(words):
      """Each colour times alpha / 255, rounded to the nearest. One product scales two bytes."""
      alpha = words >> 24
      red_blue = (words & 0xFF00FF) * alpha + 0x800080
      green_alpha = (words >> 8 & 0xFF | 0xFF0000) * alpha + 0x800080
      red_blue += red_blue >> 8 & 0xFF00FF
      green_alpha += green_alpha >> 8 & 0xFF00FF
      return red_blue >> 8 & 0xFF00FF | green_alpha & 0xFF00FF00

  def unpremultiplied(words):
      """Each colour times 255 / alpha, rounded down. Where alpha is 0, the colours stay."""
      alpha = f32(i32(words >> 24))
      alpha = where(alpha == 0, 255, alpha)
      # With this bias, the nearest whole number is the quotient's floor, and no device's rounding can tip it.
      inverse, bias, result = 1 / alpha, (1 - alpha) / 2, words & 0xFF000000
      for shift in unroll(0, 24, 8):
          colour = nearest((f32(i32(words >> shift & 0xFF)) * 255 + bias) * inverse)
          result |= u32(min(colour, 255)) << shift
      return result

  def nearest(values):
      """For floats below 2**22, which this sum rounds into its low bits. A cast would also test for any others."""
      return bitcast(i32, values + 1.5 * 2**23) - 0x4B400000
