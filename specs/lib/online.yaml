library: online
doc: |
  Sums whose terms need a centre, the row's maximum or mean, that is not known until all of the row has been read.
  A unit adds chunks, each an array of scalars or lines, about a `reference` of its own. `about` then gives the sum
  about the true centre, from the distance `reference - centre`.

  Where `T` is a line, each lane has a sum and a centre of its own. `save` and `restore` keep the state in an array of
  four `T`s, but for the count of the elements so far.
use: [reduce]

functions: |
  class Exponentials:
      """The sum of exp(x - centre), where no x is above the centre."""

      def __init__(self, T):
          self.reference, self.total, self.lost = T(T.min), T(0), T(0)

      def save(self, state):
          state[0], state[1], state[2] = self.reference, self.total, self.lost

      def restore(self, state, count):
          self.reference, self.total, self.lost = state[0], state[1], state[2]

      def add(self, chunk):
          T, peak = type(self.total), self.reference
          for slot in range(len(chunk), unroll=True):
              peak = max(chunk[slot], peak) if T.lanes > 1 else max(peak, max(chunk[slot]))
          if T.lanes > 1:
              peak = where(peak - self.reference > 1, peak, self.reference)
          # Each move rounds the total. It moves only far enough to shrink it too, so those errors cannot pile up.
          if T.lanes > 1 or peak - self.reference > 1:
              shrink = exp(self.reference - peak)
              self.reference, self.total, self.lost = peak, self.total * shrink, self.lost * shrink
          terms = T(0)
          for slot in range(len(chunk), unroll=True):
              terms += exp(chunk[slot] - self.reference) if T.lanes > 1 else sum(exp(chunk[slot] - self.reference))
          self.total, self.lost = settled(self.total, terms + self.lost)

      def about(self, distance):
          return (self.total + self.lost) * exp(distance)

  class Squares:
      """The sum of (x - centre) ** 2, by the update of Chan, Golub and LeVeque."""

      def __init__(self, T):
          # The mean is kept as a distance from one element, so a large offset costs it no digits.
          self.reference, self.mean, self.count, self.total, self.lost = T(0), T(0), T.element(0), T(0), T(0)

      def save(self, state):
          """The reference moves to the mean, or over very many chunks the mean's roundings would pile up."""
          state[0], state[1] = settled(self.reference, self.mean)
          state[2], state[3] = self.total, self.lost

      def restore(self, state, count):
          self.reference, self.mean, self.total, self.lost = state[0], state[1], state[2], state[3]
          self.count = type(self.count)(count)

      def add(self, chunk):
          T, size = type(self.total), len(chunk) * type(chunk[0]).lanes // type(self.total).lanes
          if self.count == 0:
              self.reference = chunk[0] if T.lanes > 1 else max(chunk[0])
          distances, squares = T(0), T(0)
          for slot in range(len(chunk), unroll=True):
              distances += chunk[slot] - self.reference if T.lanes > 1 else sum(chunk[slot] - self.reference)
          chunk_mean = distances / size
          for slot in range(len(chunk), unroll=True):
              deviation = chunk[slot] - self.reference - chunk_mean
              squares += deviation**2 if T.lanes > 1 else sum(deviation**2)
          gap, share = chunk_mean - self.mean, size / (self.count + size)
          self.total, self.lost = settled(self.total, squares + self.count * share * gap * gap + self.lost)
          self.mean, self.count = self.mean + gap * share, self.count + size

      def about(self, distance):
          return self.total + self.lost + self.count * (distance + self.mean) ** 2
