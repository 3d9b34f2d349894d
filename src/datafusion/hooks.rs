//! Puts plain functions where DataFusion wants rules and planners.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{Analyzer, AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::sql::sqlparser::ast::TableFactor;

pub(super) type Rewritten = Result<Transformed<LogicalPlan>>;
pub(super) type Rewrite = fn(LogicalPlan) -> Rewritten;
pub(super) type Plan = Arc<dyn ExecutionPlan>;
pub(super) type Planner = Arc<dyn QueryPlanner + Send + Sync>;
type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// A session that is being set up. The lists are in the order in which they run, and replace those of `state`.
pub(super) struct Hooks {
    pub state: SessionState,
    pub relation_planners: Vec<Arc<dyn RelationPlanner>>,
    pub expr_planners: Vec<Arc<dyn ExprPlanner>>,
    pub analyzer: Analyzer,
    pub rules: Vec<Rule>,
    pub physical_rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>,
}

impl Hooks {
    pub(super) fn of(state: SessionState) -> Self {
        Self {
            relation_planners: state.relation_planners().to_vec(),
            expr_planners: state.expr_planners().to_vec(),
            analyzer: state.analyzer().clone(),
            rules: state.optimizers().to_vec(),
            physical_rules: state.physical_optimizers().to_vec(),
            state,
        }
    }

    pub(super) fn into_builder(self) -> SessionStateBuilder {
        let mut builder = builder_of(self.state);
        *builder.relation_planners() = Some(self.relation_planners);
        *builder.expr_planners() = Some(self.expr_planners);
        *builder.analyzer() = Some(self.analyzer);
        builder.with_optimizer_rules(self.rules).with_physical_optimizer_rules(self.physical_rules)
    }

    pub(super) fn options(&mut self) -> &mut ConfigOptions {
        self.state.config_mut().options_mut()
    }

    /// Adds a rule for each step, from the top down.
    pub(super) fn add_before(&mut self, next: &str, name: &str, rewrite: Rewrite) {
        let at = self.rules.iter().position(|rule| rule.name() == next).unwrap_or(self.rules.len());
        let apply = move |plan, _: &dyn OptimizerConfig| rewrite(plan);
        self.rules.insert(at, Arc::new(Hook { order: Some(ApplyOrder::TopDown), ..Hook::new(name, apply) }));
    }

    /// Has `around` decide how the rule of that name is applied.
    pub(super) fn wrap(
        &mut self,
        name: &str,
        around: fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten,
    ) {
        self.rules.iter_mut().filter(|rule| rule.name() == name).for_each(|rule| wrap(rule, around));
    }

    /// Keeps the rule of that name from the plans that pass `test`.
    pub(super) fn skip_if(&mut self, name: &str, test: fn(&LogicalPlan) -> Result<bool>) {
        for rule in self.rules.iter_mut().filter(|rule| rule.name() == name) {
            wrap(rule, move |rule, plan, config| match test(&plan)? {
                true => Ok(Transformed::no(plan)),
                false => rule.rewrite(plan, config),
            });
        }
    }

    /// Has `around` decide how the physical rule of that name is applied.
    pub(super) fn wrap_physical<F>(&mut self, name: &str, around: F)
    where
        F: Fn(&dyn PhysicalOptimizerRule, Plan, &ConfigOptions) -> Result<Plan> + Copy + Send + Sync + 'static,
    {
        for rule in self.physical_rules.iter_mut().filter(|rule| rule.name() == name) {
            let inner = rule.clone();
            let apply = move |plan, config: &ConfigOptions| around(inner.as_ref(), plan, config);
            *rule = Arc::new(Hook { checks_schema: rule.schema_check(), ..Hook::new(name, apply) });
        }
    }

    /// If any join of a plan passes `test`, no join hands its keys down that plan.
    pub(super) fn keep_keys_if(&mut self, test: fn(&HashJoinExec) -> Result<bool>) {
        self.wrap_physical("FilterPushdown(Post)", move |rule, plan, config| {
            if !plan.exists(|step| step.downcast_ref::<HashJoinExec>().map_or(Ok(false), test))? {
                return rule.optimize(plan, config);
            }
            let mut config = config.clone();
            config.optimizer.enable_join_dynamic_filter_pushdown = false;
            rule.optimize(plan, &config)
        });
    }
}

/// A builder of the same session. DataFusion's own would give it another id.
pub(super) fn builder_of(state: SessionState) -> SessionStateBuilder {
    let id = state.session_id().to_owned();
    SessionStateBuilder::new_from_existing(state).with_session_id(id)
}

/// Has `around` decide how `rule` is applied.
pub(super) fn wrap(
    rule: &mut Rule,
    around: impl Fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten + Send + Sync + 'static,
) {
    let inner = rule.clone();
    let apply = move |plan, config: &dyn OptimizerConfig| around(inner.as_ref(), plan, config);
    *rule = Arc::new(Hook { order: rule.apply_order(), ..Hook::new(rule.name(), apply) });
}

/// Gives a changed plan the casts that its new expressions need, and brings its schemas up to date.
pub(super) fn coerced(plan: Transformed<LogicalPlan>, config: &ConfigOptions) -> Result<LogicalPlan> {
    if plan.transformed { TypeCoercion::new().analyze(plan.data, config) } else { Ok(plan.data) }
}

/// A function as the kind of rule or planner whose method has its signature.
pub(super) fn hook<F>(name: &str, apply: F) -> Arc<Hook<F>> {
    Arc::new(Hook::new(name, apply))
}

pub(super) struct Hook<F> {
    name: String,
    /// For a rule of the optimizer.
    order: Option<ApplyOrder>,
    /// For a physical rule.
    checks_schema: bool,
    apply: F,
}

impl<F> Hook<F> {
    fn new(name: &str, apply: F) -> Self {
        Self { name: name.to_owned(), order: None, checks_schema: true, apply }
    }
}

impl<F> Debug for Hook<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl<F> RelationPlanner for Hook<F>
where
    F: Fn(TableFactor, &mut dyn RelationPlannerContext) -> Result<RelationPlanning> + Send + Sync,
{
    fn plan_relation(&self, table: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        (self.apply)(table, context)
    }
}

impl<F: Fn(RawBinaryExpr, &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> + Send + Sync> ExprPlanner for Hook<F> {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        (self.apply)(expr, schema)
    }
}

impl<F: Fn(Expr, &DFSchema, &ConfigOptions) -> Result<Transformed<Expr>>> FunctionRewrite for Hook<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn rewrite(&self, expr: Expr, schema: &DFSchema, config: &ConfigOptions) -> Result<Transformed<Expr>> {
        (self.apply)(expr, schema, config)
    }
}

impl<F: Fn(LogicalPlan, &ConfigOptions) -> Result<LogicalPlan>> AnalyzerRule for Hook<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        (self.apply)(plan, config)
    }
}

impl<F: Fn(LogicalPlan, &dyn OptimizerConfig) -> Rewritten> OptimizerRule for Hook<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.order
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.apply)(plan, config)
    }
}

impl<F: Fn(Plan, &ConfigOptions) -> Result<Plan> + 'static> PhysicalOptimizerRule for Hook<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_check(&self) -> bool {
        self.checks_schema
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        (self.apply)(plan, config)
    }
}

/// Rewrites each step of an optimized plan, just before it becomes physical.
#[derive(Debug)]
pub(super) struct LastSteps {
    pub repairs: Vec<Rewrite>,
    pub inner: Planner,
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
