/*
 * libmulnet: loads a model file and evaluates it with the kernels of the Rust library.
 *
 * A model never changes, so any number of threads may use one at once. No call unwinds into its caller.
 * One that fails gives NULL, a negative number or NaN, and mulnet_error() then says why.
 */
#ifndef MULNET_H
#define MULNET_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mulnet_model mulnet_model;

/* What a point outside the domain gives. */
enum { MULNET_OUTSIDE_NAN, MULNET_OUTSIDE_CLAMP, MULNET_OUTSIDE_EXTRAPOLATE, MULNET_OUTSIDE_ERROR };

/* Why the last failed call of this thread failed. The text lasts until the next one does. */
const char *mulnet_error(void);
const char *mulnet_version(void);

/* From the path of a model file, or from its text. Both are UTF-8. */
mulnet_model *mulnet_load(const char *path);
mulnet_model *mulnet_from_json(const char *text);

/* No other thread may still be using the model. NULL is allowed. */
void mulnet_free(mulnet_model *model);

/* Numbers of inputs and outputs, and their names, counted from 0. Texts last as long as the model. */
size_t mulnet_inputs(const mulnet_model *model);
size_t mulnet_outputs(const mulnet_model *model);
const char *mulnet_input_name(const mulnet_model *model, size_t input);
const char *mulnet_output_name(const mulnet_model *model, size_t output);

/* The range of an input. Returns 0. */
int mulnet_bounds(const mulnet_model *model, size_t input, double *low, double *high);

/* The report as JSON, with the error and whether the tolerance was met. */
const char *mulnet_report(const mulnet_model *model);

/* The value of a model of one output at one point, or NaN outside the domain. */
double mulnet_value(const mulnet_model *model, const double *point);

/*
 * These take `count` points as [count][inputs], and return how many lie outside the domain. The results
 * must not overlap the points. They use up to `threads` threads, or one for each core if that is 0.
 *
 * values[count][outputs], gradients[count][outputs][inputs], hessians[count][outputs][inputs][inputs]
 */
ptrdiff_t mulnet_eval(const mulnet_model *model, const double *points, size_t count, double *values,
                      int outside, int threads);
ptrdiff_t mulnet_gradient(const mulnet_model *model, const double *points, size_t count,
                          double *gradients, int outside, int threads);
ptrdiff_t mulnet_hessian(const mulnet_model *model, const double *points, size_t count,
                         double *hessians, int outside, int threads);

#ifdef __cplusplus
}
#endif

#endif
