// Tailwright's river model for one uncensored series without replicates: the same priors, weights and filter.
data {
  int N;
  vector[N] value;
  vector[N] steps;
  array[N] int side;  // 1 for the inflow, 2 for the outflow
  real centre;
  real log_memory;
}
parameters {
  real alpha;
  real inflow_mean;
  real<lower=0> level_sd;
  real<lower=0> removal_sd;
  real<lower=0> level_tau;
  real<lower=0> removal_tau;
  vector<lower=0>[2] sigma;
  vector<lower=0>[2] nu_above_2;
  vector[N] scores;
}
transformed parameters {
  vector[2] nu = 2 + nu_above_2;
}
model {
  alpha ~ student_t(4, 0, 3);
  inflow_mean ~ normal(centre, 3);
  level_sd ~ gamma(2, 2.5);
  removal_sd ~ gamma(2, 4);
  [level_tau, removal_tau] ~ lognormal(log_memory, 1);
  sigma ~ gamma(2, 5);
  nu_above_2 ~ lognormal(log(3), 1);
  vector[2] half = nu / 2;
  vector[N] logs = scores .* inv_sqrt(half)[side] - inv(nu)[side];
  vector[N] weights = exp(logs);
  target += dot_product(half[side], logs - weights) + sum(((half - 0.5) .* log(half) - lgamma(half))[side]);

  vector[N] noise = square(0.005 + sigma)[side] ./ weights;
  vector[N] a = exp(steps * (-1 / level_tau));
  vector[N] b = exp(steps * (-1 / removal_tau));
  vector[2] means = [inflow_mean, inflow_mean + alpha]';
  vector[N] error = value - means[side];
  vector[N] variance;
  real v1 = square(level_sd);
  real v2 = square(removal_sd);
  real m1 = 0;
  real m2 = 0;
  real p11 = v1;
  real p12 = 0;
  real p22 = v2;
  for (i in 1:N) {
    if (steps[i] > 0) {
      m1 *= a[i];
      m2 *= b[i];
      p11 = v1 + square(a[i]) * (p11 - v1);
      p12 *= a[i] * b[i];
      p22 = v2 + square(b[i]) * (p22 - v2);
    }
    real g1 = side[i] == 1 ? p11 : p11 + p12;
    real g2 = side[i] == 1 ? p12 : p12 + p22;
    variance[i] = (side[i] == 1 ? g1 : g1 + g2) + noise[i];
    error[i] -= side[i] == 1 ? m1 : m1 + m2;
    real k1 = g1 / variance[i];
    real k2 = g2 / variance[i];
    m1 += k1 * error[i];
    m2 += k2 * error[i];
    p11 -= k1 * g1;
    p12 -= k1 * g2;
    p22 -= k2 * g2;
  }
  error ~ normal(0, sqrt(variance));
}
