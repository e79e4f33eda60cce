//! Locations. Every one exists on first use, so the list has the default and those that hold an instance.

use std::collections::BTreeSet;

use hearth_aip::Result;
use hearth_aip::filter::{Comparison, Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::paging::Page;
use hearth_api::gdc::{self, GetGdcResourceRequest, ListLocationsRequest, ListLocationsResponse};
use hearth_execution::Request;
use hearth_model::gdc::Instance;
use hearth_record::Record;
use hearth_store::Query;

const DEFAULT_REGION: &str = "us-central1";
const DEFAULT_PAGE_SIZE: usize = 100;
const DIALECT: Dialect =
    Dialect { fields: &["name", "locationId", "location_id", "displayName", "display_name"], allows_or: true };

fn view(project: &str, region: &str) -> gdc::Location {
    let name = format!("projects/{project}/locations/{region}");
    gdc::Location { name, location_id: region.to_owned(), display_name: region.to_owned() }
}

pub(super) async fn get(_: Request, request: GetGdcResourceRequest) -> Result<gdc::Location> {
    Location::parse(&request.name).map(|location| view(&location.project, &location.region))
}

pub(super) async fn list(ctx: Request, request: ListLocationsRequest) -> Result<ListLocationsResponse> {
    let Location { project, .. } = Location::parse(&format!("{}/locations/{DEFAULT_REGION}", request.name))?;
    let filter = Filter::parse(&request.filter, &DIALECT)?;
    let page = Page::new(request.page_size, DEFAULT_PAGE_SIZE, &request.page_token, &[&project, &request.filter])?;

    // `0` is the character after `/`.
    let (name_from, name_before) = (Some(format!("projects/{project}/")), Some(format!("projects/{project}0")));
    let instances = ctx.documents(Query { name_from, name_before, ..Query::of(Instance::KIND) }).await?;
    let used = instances.iter().filter_map(|instance| instance.name.split('/').nth(3));
    let regions: BTreeSet<&str> = used.chain([DEFAULT_REGION]).collect();

    let passes = |location: &gdc::Location, test: &Comparison| {
        test.accepts_text(Some(if test.field == "name" { &location.name } else { &location.location_id }))
    };
    let mut locations: Vec<_> = (regions.into_iter().map(|region| view(&project, region)))
        .filter(|location| page.after.as_ref().is_none_or(|(_, last)| location.name > *last))
        .filter(|location| filter.matches(&|test| passes(location, test)))
        .collect();
    let more = locations.len() > page.size;
    locations.truncate(page.size);
    let token = locations.last().filter(|_| more).map(|last| page.token_after(&(0, last.name.clone())));
    Ok(ListLocationsResponse { locations, next_page_token: token.unwrap_or_default() })
}
