// Counts the steps of a loop whose length no compiler can work out. It has 131072, since 5 x + 1 has a full period.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Result { uint steps; };
void main() {
    uint state = steps;
    do { state = (state * 5u + 1u) % 131072u; steps++; } while (state != 0u);
}
