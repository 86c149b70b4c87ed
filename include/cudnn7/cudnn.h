/* The cuDNN 7.6 C API, as glassdnn declares it. Build systems read the version here as text. */

#ifndef CUDNN_H_
#define CUDNN_H_

#define CUDNN_MAJOR 7
#define CUDNN_MINOR 6
#define CUDNN_PATCHLEVEL 5
#define CUDNN_VERSION (CUDNN_MAJOR * 1000 + CUDNN_MINOR * 100 + CUDNN_PATCHLEVEL)

#define GLASSDNN_API_MAJOR 7

#include "../glassdnn/activation.h"
#include "../glassdnn/batch_norm.h"
#include "../glassdnn/convolution.h"
#include "../glassdnn/ctc_loss.h"
#include "../glassdnn/fused_ops.h"
#include "../glassdnn/multi_head_attention.h"
#include "../glassdnn/normalization.h"
#include "../glassdnn/old_rnn.h"
#include "../glassdnn/resampling.h"
#include "../glassdnn/tensor_ops.h"

#endif /* CUDNN_H_ */
