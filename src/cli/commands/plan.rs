//! `lapse plan`.

use lapse::view::{self, Format};
use lapse::{Lapse, Plan, Review};

use crate::cli::args::PlanArgs;
use crate::cli::{Context, Ending, Exit, Failure};

pub fn run(context: &Context, args: &PlanArgs) -> Ending {
    let mut meter = context.meter(args.metrics.as_ref(), true)?;
    let lapse = meter.open(&args.elsewhere.snapshot)?;
    let plan = meter.unless_failed(show(context, &lapse, args))?;

    let ending = plan.check().map(|()| Exit::complete_if(plan.is_complete()));
    meter.write(*ending.as_ref().unwrap_or(&Exit::Refused), Some(&plan));
    let has_news = args.detailed_exitcode && plan.has_news();
    // The process ends here, and freeing a large plan piece by piece takes longer than printing it.
    std::mem::forget(plan);
    Ok(match ending? {
        Exit::Done if has_news => Exit::Deletions,
        exit => exit,
    })
}

fn show(context: &Context, lapse: &Lapse, args: &PlanArgs) -> Result<Plan, Failure> {
    let console = context.console;
    let selection = args
        .incident
        .with(args.select.selection(), args.metrics.is_some());
    let review = Review {
        at: args.elsewhere.at.clone(),
        against: args.against.clone(),
        include_off: args.include_off,
        no_exec: args.no_exec,
    };
    let plan = context.looking(|| lapse.review(&selection, &review))?;
    if let Some(path) = &args.out {
        lapse.save(&plan, path)?;
    }

    let style = console.style;
    let shows_edits =
        style.verbose && style.format == Format::Text && args.elsewhere.snapshot.is_empty();
    let mut pages = vec![view::plan(&plan, style)];
    if shows_edits {
        // The verdict on a change is the last thing printed.
        pages.insert(
            usize::from(args.against.is_none()),
            view::edits(lapse, &plan)?,
        );
    }
    pages.iter().for_each(|page| console.show(page));
    if console.is_json() {
        console.json(&plan);
    }
    Ok(plan)
}
