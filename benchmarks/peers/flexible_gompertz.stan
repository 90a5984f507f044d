// Tailwright's default flexible Gompertz model, prior for prior, with the same filter. No reading may be censored.
data {
  int<lower=1> reads;
  vector[reads] time, reading, level, step, gap;
  real<lower=0> sigma_floor, mean_gap;
  real height_prior_nu, height_prior_mu, height_prior_sigma, height_prior_lower;
  real inflection_prior_mu, inflection_prior_sigma;
  real rate_prior_mu, rate_prior_sigma;
  real baseline_prior_nu, baseline_prior_mu, baseline_prior_sigma;
  real sigma_prior_nu, sigma_prior_sigma;
  real nu_prior_mu, nu_prior_sigma;
  real tau_prior_upper;
  real departure_prior_mu, departure_prior_sigma;
}
transformed data {
  matrix[4, 4] stationary = [[1, 1, 2. / 3, 0], [1, 4. / 3, 4. / 3, 0], [2. / 3, 4. / 3, 8. / 3, 0], [0, 0, 0, 1]];
  array[reads] matrix[4, 4] moves;
  for (n in 1 : reads) {
    moves[n] = exp(-step[n]) * [[1, step[n], square(step[n]) / 2, 0], [0, 1, step[n], 0], [0, 0, 1, 0], [0, 0, 0, 0]];
  }
}
parameters {
  real<lower=height_prior_lower> height;
  real<offset=inflection_prior_mu, multiplier=inflection_prior_sigma> inflection;
  real<offset=rate_prior_mu, multiplier=rate_prior_sigma> log_rate;
  real<offset=baseline_prior_mu, multiplier=baseline_prior_sigma> baseline;
  real<lower=0> sigma_above_floor;
  real<lower=0> nu_above_2;
  real<lower=0, upper=tau_prior_upper> tau;
  real<lower=0, upper=1> level_share;
  real<offset=departure_prior_mu, multiplier=departure_prior_sigma> log_departure;
}
model {
  height ~ student_t(height_prior_nu, height_prior_mu, height_prior_sigma);
  inflection ~ normal(inflection_prior_mu, inflection_prior_sigma);
  log_rate ~ normal(rate_prior_mu, rate_prior_sigma);
  baseline ~ student_t(baseline_prior_nu, baseline_prior_mu, baseline_prior_sigma);
  sigma_above_floor ~ student_t(sigma_prior_nu, 0, sigma_prior_sigma);
  nu_above_2 ~ lognormal(nu_prior_mu, nu_prior_sigma);
  log_departure ~ normal(departure_prior_mu, departure_prior_sigma);

  real nu = 2 + nu_above_2;
  real departure = exp(log_departure);
  real sigma = (sigma_floor + sigma_above_floor) / sqrt(-expm1(-2 * mean_gap / tau));
  vector[reads] noise = sigma_floor + (sigma - sigma_floor) * sqrt(1 + level_share * (square(level) - 1));
  vector[reads] correlation = exp(-gap / tau);
  vector[reads] errors = reading - baseline - height * exp(-exp(exp(log_rate) * (inflection - time)));
  vector[reads] variances;
  vector[4] state = zeros_vector(4);
  matrix[4, 4] known = rep_matrix(0, 4, 4);
  for (n in 1 : reads) {
    matrix[4, 4] move = moves[n];
    move[4, 4] = correlation[n];
    state = move * state;
    known = quad_form(known, move');
    vector[4] loadings = [departure, 0, 0, noise[n]]';
    vector[4] cross = (stationary - known) * loadings;
    errors[n] -= dot_product(loadings, state);
    variances[n] = dot_product(loadings, cross);
    real gain = (nu + 1) / (nu * variances[n] + fmax(square(errors[n]), variances[n]));
    state += gain * errors[n] * cross;
    known += (gain * cross) * cross';
  }
  errors ~ student_t(nu, 0, sqrt(variances));
}
