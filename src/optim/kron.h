#pragma once

#include "optim/algorithm.h"

// The stages of PSGD Kron. A tensor has a factor for each axis: upper triangular [n, n], or
// diagonal [n].
namespace ingot::optim {

/// Gives all factors the same largest entry, which leaves their effect as it is.
void balance_factors(const ops::Tensors& factors);

/// One step of size `lr` towards whitening `target`, with a standard normal `probe`.
void fit_factors(const ops::Tensors& factors, const at::Tensor& target, const at::Tensor& probe,
                 double lr);

/// Applies QᵀQ along each axis, and caps the root mean square.
at::Tensor precondition(const ops::Tensors& factors, const at::Tensor& x, const ops::OpSet& ops);

}  // namespace ingot::optim
