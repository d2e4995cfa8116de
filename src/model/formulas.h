// Recognises tensors that a formula made, by regularities that training would not leave.
#pragma once

#include "base/tensor.h"

namespace gradlet {

/// Zeros mixed with ones if `mayBeBinary`, or anything with the huge negative numbers that hide attention scores.
bool looksLikeMask(const Tensor& value, bool mayBeBinary);
/// The frequencies of a rotary or sinusoidal embedding fall from exactly 1.
bool looksLikeFrequencies(const Tensor& value);
/// Positions times frequencies, or frequencies that double, as Fourier features have.
bool looksLikeAngles(const Tensor& value);
/// The same small, symmetric filter for every channel.
bool looksLikeBlur(const Tensor& value);
/// Square matrices that grow evenly away from the diagonal, as the biases of ALiBi do.
bool looksLikeDistances(const Tensor& value);
/// Whether the two are the cosines and the sines of angles that start at 0.
bool looksLikeRotation(const Tensor& cosines, const Tensor& sines);
/// Waves of several frequencies along one axis: a Fourier or cosine basis, with any window, or a position table.
bool looksLikeSinusoids(const Tensor& value);
/// Mostly zeros and nothing negative, as a mel filter bank or a graph's adjacency matrix is.
bool looksLikeFilterBank(const Tensor& value);
/// Long filters that all are their own mirror image, up to the sign, or that all fade out, as windows and wavelets do.
bool looksLikeDesignedFilters(const Tensor& value);
/// Equal steps from the first element to the last.
bool looksLikeRamp(const Tensor& value);
/// Indices or the centres of cells: 0, 1, 2 and so on, or many multiples of a half.
bool looksLikeGrid(const Tensor& value);

}  // namespace gradlet
