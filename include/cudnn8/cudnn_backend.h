/* Another name for cudnn.h, which declares the backend API too. */

#ifndef CUDNN_BACKEND_H_
#define CUDNN_BACKEND_H_

#include "cudnn.h"

#endif /* CUDNN_BACKEND_H_ */
