//! Puts plain functions where DataFusion wants rules and planners.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

pub(super) type Rewritten = Result<Transformed<LogicalPlan>>;
pub(super) type Rewrite = fn(LogicalPlan) -> Rewritten;
type Around = fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten;
type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub(super) type Plan = Arc<dyn ExecutionPlan>;
type PhysicalAround = fn(&dyn PhysicalOptimizerRule, Plan, &ConfigOptions) -> Result<Plan>;
type PhysicalRule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Rewrites a whole plan once, before the optimizer.
#[derive(Debug)]
pub(super) struct Pass(pub &'static str, pub fn(LogicalPlan, &ConfigOptions) -> Result<LogicalPlan>);

impl AnalyzerRule for Pass {
    fn name(&self) -> &str {
        self.0
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        self.1(plan, config)
    }
}

/// Gives a changed plan the casts that its new expressions need, and brings its schemas up to date.
pub(super) fn coerced(plan: Transformed<LogicalPlan>, config: &ConfigOptions) -> Result<LogicalPlan> {
    if plan.transformed { TypeCoercion::new().analyze(plan.data, config) } else { Ok(plan.data) }
}

/// The optimizer's rules, in their order.
pub(super) struct Rules(pub Vec<Rule>);

impl Rules {
    /// Has `around` decide how the rule of that name is applied.
    pub(super) fn wrap(&mut self, name: &str, around: Around) {
        for rule in self.0.iter_mut().filter(|rule| rule.name() == name) {
            *rule = Arc::new(Wrapped { rule: rule.clone(), around });
        }
    }

    pub(super) fn add_before(&mut self, next: &str, name: &'static str, rewrite: Rewrite) {
        let at = self.0.iter().position(|rule| rule.name() == next).unwrap_or(self.0.len());
        self.0.insert(at, Arc::new(EachStep(name, rewrite)));
    }
}

#[derive(Debug)]
struct Wrapped {
    rule: Rule,
    around: Around,
}

impl OptimizerRule for Wrapped {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.around)(self.rule.as_ref(), plan, config)
    }
}

#[derive(Debug)]
struct EachStep(&'static str, Rewrite);

impl OptimizerRule for EachStep {
    fn name(&self) -> &str {
        self.0
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
        self.1(plan)
    }
}

/// The physical optimizer's rules, in their order.
pub(super) struct PhysicalRules(pub Vec<PhysicalRule>);

impl PhysicalRules {
    /// Has `around` decide how the rule of that name is applied.
    pub(super) fn wrap(&mut self, name: &str, around: PhysicalAround) {
        for rule in self.0.iter_mut().filter(|rule| rule.name() == name) {
            *rule = Arc::new(PhysicalWrapped { rule: rule.clone(), around });
        }
    }
}

/// Applies `rule`. If any join passes `test`, no join hands its keys down the plan.
pub(super) fn keep_keys_if(
    test: impl Fn(&HashJoinExec) -> Result<bool>,
    rule: &dyn PhysicalOptimizerRule,
    plan: Plan,
    config: &ConfigOptions,
) -> Result<Plan> {
    if !plan.exists(|step| step.downcast_ref::<HashJoinExec>().map_or(Ok(false), &test))? {
        return rule.optimize(plan, config);
    }
    let mut config = config.clone();
    config.optimizer.enable_join_dynamic_filter_pushdown = false;
    rule.optimize(plan, &config)
}

#[derive(Debug)]
struct PhysicalWrapped {
    rule: PhysicalRule,
    around: PhysicalAround,
}

impl PhysicalOptimizerRule for PhysicalWrapped {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        (self.around)(self.rule.as_ref(), plan, config)
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}

/// Rewrites each step of an optimized plan, just before it becomes physical.
#[derive(Debug)]
pub(super) struct LastSteps {
    pub repairs: Vec<Rewrite>,
    pub inner: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for LastSteps {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Plan> {
        let mut plan = plan.clone();
        for repair in &self.repairs {
            plan = plan.transform_up_with_subqueries(repair)?.data;
        }
        self.inner.create_physical_plan(&plan, session).await
    }
}
