/* The cuDNN 9.29 C API, as glassdnn declares it. The declarations are under glassdnn/, by topic. */

#ifndef CUDNN_H_
#define CUDNN_H_

#include "cudnn_adv.h"
#include "cudnn_cnn.h"
#include "cudnn_gnn_ops.h"
#include "cudnn_graph.h"
#include "cudnn_ops.h"
#include "cudnn_subquadratic_ops.h"
#include "cudnn_version.h"

#endif /* CUDNN_H_ */
