"""Operations that eager PyTorch never sends to cuDNN, translated to the library's problems."""
