/* The cuDNN 8.9 C API, as glassdnn declares it. */

#ifndef CUDNN_H_
#define CUDNN_H_

#define GLASSDNN_API_MAJOR 8

#include "../glassdnn/activation.h"
#include "../glassdnn/backend.h"
#include "../glassdnn/batch_norm.h"
#include "../glassdnn/convolution.h"
#include "../glassdnn/ctc_loss.h"
#include "../glassdnn/fused_ops.h"
#include "../glassdnn/multi_head_attention.h"
#include "../glassdnn/normalization.h"
#include "../glassdnn/old_rnn.h"
#include "../glassdnn/resampling.h"
#include "../glassdnn/tensor_ops.h"
#include "cudnn_adv_infer.h"
#include "cudnn_adv_train.h"
#include "cudnn_cnn_infer.h"
#include "cudnn_cnn_train.h"
#include "cudnn_ops_infer.h"
#include "cudnn_ops_train.h"
#include "cudnn_version.h"

#ifdef __cplusplus
extern "C" {
#endif

cudnnStatus_t cudnnOpsInferVersionCheck(void);
cudnnStatus_t cudnnOpsTrainVersionCheck(void);
cudnnStatus_t cudnnCnnInferVersionCheck(void);
cudnnStatus_t cudnnCnnTrainVersionCheck(void);
cudnnStatus_t cudnnAdvInferVersionCheck(void);
cudnnStatus_t cudnnAdvTrainVersionCheck(void);

#ifdef __cplusplus
}
#endif

#endif /* CUDNN_H_ */
