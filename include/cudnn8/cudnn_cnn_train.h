/* A sub-library's header. All of them declare the whole API. */

#ifndef CUDNN_CNN_TRAIN_H_
#define CUDNN_CNN_TRAIN_H_

#define CUDNN_CNN_TRAIN_MAJOR CUDNN_MAJOR
#define CUDNN_CNN_TRAIN_MINOR CUDNN_MINOR
#define CUDNN_CNN_TRAIN_PATCH CUDNN_PATCHLEVEL

#include "cudnn.h"

#endif /* CUDNN_CNN_TRAIN_H_ */
