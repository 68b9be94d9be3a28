"""GLSL fragments, inserted at the tags in VTK's shader templates.

In a fragment shader, `1.0 / gl_FragCoord.w` is the distance from the camera along its axis.
"""

POSITION_DECLARATIONS = "//VTK::PositionVC::Dec"
POSITION = "//VTK::PositionVC::Impl"
COLOR = "//VTK::Color::Impl"
DEPTH = "//VTK::Depth::Impl"

# Moves a vertex `depthBias` scene units towards the camera in the depth buffer only.
DEPTH_BIAS = """
  gl_Position.z -= 2.0 * depthScale * depthBias / max(gl_Position.w - depthBias, 0.5 * gl_Position.w);
"""

POINT_SIZE = "\n  gl_PointSize = pointSize;\n"

# A round dot with a darker rim, which separates it from its neighbors and from the surface.
ROUND_DOT = """
  float rim = length(gl_PointCoord - 0.5) * 2.0;
  if (rim > 1.0) discard;
  ambientColor *= 1.06 - 0.32 * smoothstep(0.45, 1.0, rim);
  opacity *= 1.0 - 0.6 * smoothstep(0.8, 1.0, rim);
"""

# Unlit dots and lines fade with distance, as a depth cue.
FOG = """
  float fog = smoothstep(-0.2, 0.7, 1.0 / gl_FragCoord.w - fogDepth);
  ambientColor = mix(ambientColor, fogColor, fogStrength * fog);
"""

# Splats: see `fgviewer.jobs.splats.Splats` for the attributes. An ellipsoid projects to an ellipse, and the
# plane through its silhouette gives both the depth of its fragments and the normal that lights it.
SPLAT_VERTEX_DECLARATIONS = """
  in vec4 diagonalMC;
  in vec3 offDiagonalMC;
  flat out vec4 conicAndShadeVSOutput;
  flat out vec3 slopeAndSpanVSOutput;
"""
SPLAT_VERTEX = """
  mat3 toView = mat3(viewRight, viewUp, viewBack);
  mat3 ellipsoid = transpose(toView) * mat3(
    diagonalMC.x, offDiagonalMC.xy, offDiagonalMC.x, diagonalMC.y, offDiagonalMC.z,
    offDiagonalMC.yz, diagonalMC.z) * toView;
  mat2 ellipse = mat2(ellipsoid) + mat2(minSemiAxis * minSemiAxis);
  mat2 conic = inverse(ellipse);
  vec2 slope = conic * ellipsoid[2].xy;
  // The smallest sprite that holds the ellipse and its halo. Discarded fragments are most of the cost.
  float span = min(sqrt(max(ellipse[0][0], ellipse[1][1])) + spriteMargin, 1.0 + spriteMargin);
  gl_PointSize = pointSize * span / (1.0 + spriteMargin);
  slopeAndSpanVSOutput = vec3(slope, span);
  vec3 normal = normalize(vec3(-slope, 1.0));
  float light = 0.52 + 0.48 * max(dot(normal, vec3(-0.38, 0.67, 0.63)), 0.0)
                     + 0.16 * max(dot(normal, vec3(0.87, -0.1, 0.48)), 0.0);
  float shade = light * mix(0.62, 1.0, smoothstep(0.1, 0.95, diagonalMC.w));
  conicAndShadeVSOutput = vec4(conic[0][0], 2.0 * conic[0][1], conic[1][1], shade);
"""
SPLAT_FRAGMENT_DECLARATIONS = """
  flat in vec4 conicAndShadeVSOutput;
  flat in vec3 slopeAndSpanVSOutput;
"""
# Around each ellipse is a dark halo that is pushed back, and so appears only at silhouettes and depth
# discontinuities. The effect resembles eye-dome lighting, without its full-screen pass.
SPLAT_FRAGMENT = """
  vec2 offset = (gl_PointCoord - 0.5) * vec2(2.0, -2.0) * slopeAndSpanVSOutput.z;
  float level = dot(conicAndShadeVSOutput.xyz, offset.xxy * offset.xyy);
  float excess = length(offset) * (1.0 - inversesqrt(max(level, 1e-6)));
  if (excess > haloWidth) discard;
  float behind = -splatRadius * clamp(dot(offset, slopeAndSpanVSOutput.xy), -1.0, 1.0);
  if (excess > 0.0) behind = max(behind, 0.0) + haloDepth;
  ambientColor *= mix(1.0, conicAndShadeVSOutput.w * (excess > 0.0 ? 0.6 : 1.0), contrast);
  gl_FragDepth = gl_FragCoord.z + depthScale * gl_FragCoord.w * gl_FragCoord.w * behind;
"""

# A mesh colored by a volume over the unit box. VTK has no 3D textures, so z slices are stacked along y.
VOLUME_VERTEX_DECLARATIONS = "\n  out vec3 unitPositionVSOutput;\n"
VOLUME_VERTEX = """
  unitPositionVSOutput = vec3(dot(unitX, vertexMC), dot(unitY, vertexMC), dot(unitZ, vertexMC));
"""
VOLUME_FRAGMENT_DECLARATIONS = "\n  in vec3 unitPositionVSOutput;\n"
VOLUME_FRAGMENT = """
  float size = float(textureSize(colorVolume, 0).x);
  vec3 cell = clamp(unitPositionVSOutput * size - 0.5, 0.0, size - 1.0);
  cell = mix(floor(cell + 0.501), cell, interpolation);
  vec2 below = (vec2(cell.x, cell.y + floor(cell.z) * size) + 0.5) / vec2(size, size * size);
  vec3 color = mix(
    texture(colorVolume, below).rgb, texture(colorVolume, below + vec2(0.0, 1.0 / size)).rgb, fract(cell.z));
  ambientColor = ambientIntensity * color;
  diffuseColor = diffuseIntensity * color;
"""
