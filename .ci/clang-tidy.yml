# The insecureAPI check asks for C11's optional memcpy_s, which wasi-libc lacks.
Checks: >-
  bugprone-*, cert-*, clang-analyzer-*, clang-diagnostic-*, performance-*, portability-*,
  -bugprone-easily-swappable-parameters,
  -clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling
WarningsAsErrors: "*"
HeaderFilterRegex: weir
