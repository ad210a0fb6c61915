#include "shims/verbs.h"

#define VERBS_SYMBOL(name) LIBRARY_SYMBOL(struct verbs, name)
#define MLX5_SYMBOL(name) LIBRARY_SYMBOL(struct mlx5, name)
#define RDMACM_SYMBOL(name) LIBRARY_SYMBOL(struct rdmacm, name)

static const struct library_symbol verbs_symbols[] = {VERBS_FUNCTIONS(VERBS_SYMBOL)};
static const struct library_symbol mlx5_symbols[] = {MLX5_FUNCTIONS(MLX5_SYMBOL)};
static const struct library_symbol rdmacm_symbols[] = {RDMACM_FUNCTIONS(RDMACM_SYMBOL)};

static struct library verbs = LIBRARY(struct verbs, verbs_symbols, "libibverbs.so.1");
static struct library mlx5 = LIBRARY(struct mlx5, mlx5_symbols, "libmlx5.so.1");
static struct library rdmacm = LIBRARY(struct rdmacm, rdmacm_symbols, "librdmacm.so.1");

const struct verbs *verbs_load(void)
{
    return library_load(&verbs);
}

const struct mlx5 *mlx5_load(void)
{
    return library_load(&mlx5);
}

const struct rdmacm *rdmacm_load(void)
{
    return library_load(&rdmacm);
}
