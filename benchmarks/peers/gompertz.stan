// Tailwright's strict Gompertz model with independent errors, prior for prior.
data {
  int<lower=1> reads;
  vector[reads] time;
  vector[reads] reading;
  real<lower=0> sigma_floor;
  real height_prior_nu, height_prior_sigma;
  real inflection_prior_mu, inflection_prior_sigma;
  real rate_prior_mu, rate_prior_sigma;
  real baseline_prior_nu, baseline_prior_mu, baseline_prior_sigma;
  real sigma_prior_nu, sigma_prior_sigma;
  real nu_prior_mu, nu_prior_sigma;
}
parameters {
  // Offsets and multipliers put every parameter on the unit scale that Stan starts and adapts on.
  real<lower=0> height;
  real<offset=inflection_prior_mu, multiplier=inflection_prior_sigma> inflection;
  real<offset=rate_prior_mu, multiplier=rate_prior_sigma> log_rate;
  real<offset=baseline_prior_mu, multiplier=baseline_prior_sigma> baseline;
  real<lower=0> sigma_above_floor;
  real<lower=0> nu_above_2;
}
model {
  height ~ student_t(height_prior_nu, 0, height_prior_sigma);
  inflection ~ normal(inflection_prior_mu, inflection_prior_sigma);
  log_rate ~ normal(rate_prior_mu, rate_prior_sigma);
  baseline ~ student_t(baseline_prior_nu, baseline_prior_mu, baseline_prior_sigma);
  sigma_above_floor ~ student_t(sigma_prior_nu, 0, sigma_prior_sigma);
  nu_above_2 ~ lognormal(nu_prior_mu, nu_prior_sigma);
  reading ~ student_t(2 + nu_above_2, baseline + height * exp(-exp(exp(log_rate) * (inflection - time))),
                      sigma_floor + sigma_above_floor);
}
