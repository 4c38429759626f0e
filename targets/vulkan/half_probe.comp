// Converts eight f16 to f32, and eight f32 to f16.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 16);
layout(local_size_x = 8) in;
layout(binding = 0, std430) buffer Both { float16_t narrow[8]; float wide[8]; };
void main() {
    const uint i = gl_LocalInvocationID.x;
    const float widened = float(narrow[i]);
    narrow[i] = float16_t(wide[i]);
    wide[i] = widened;
}
